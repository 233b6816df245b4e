package inputs

import (
	"testing"

	"k8s.io/apimachinery/pkg/runtime"
)

func TestTheEnvironmentCoversTheConfigMapKeysThatReachThePod(t *testing.T) {
	const item = `"items": [{"key": "region", "path": "region"}]`
	for name, c := range map[string]struct {
		spec    string
		allKeys bool
	}{
		"env":                  {`"containers": [{"name": "runner", "env": [{"name": "A", "valueFrom": {"configMapKeyRef": {"name": "target", "key": "region"}}}]}]`, false},
		"envFrom":              {`"containers": [{"name": "runner", "envFrom": [{"configMapRef": {"name": "target"}}]}]`, true},
		"a sidecar's envFrom":  {`"initContainers": [{"name": "proxy", "envFrom": [{"configMapRef": {"name": "target"}}]}]`, true},
		"a volume":             {`"volumes": [{"name": "a", "configMap": {"name": "target"}}]`, true},
		"a volume's item":      {`"volumes": [{"name": "a", "configMap": {"name": "target", ` + item + `}}]`, false},
		"a projection":         {`"volumes": [{"name": "a", "projected": {"sources": [{"configMap": {"name": "target"}}]}}]`, true},
		"a projection's item":  {`"volumes": [{"name": "a", "projected": {"sources": [{"configMap": {"name": "target", ` + item + `}}]}}]`, false},
		"a volume and an item": {`"volumes": [{"name": "a", "configMap": {"name": "target"}}, {"name": "b", "configMap": {"name": "target", ` + item + `}}]`, true},
	} {
		t.Run(name, func(t *testing.T) {
			environmentWith := func(keys map[string]string) string {
				f := newFixture()
				f.ws.Spec.Runner.PodTemplate = &runtime.RawExtension{Raw: []byte(`{"spec": {` + c.spec + `}}`)}
				if keys != nil {
					f.configMaps["target"] = keys
				}
				configMaps, err := f.resolver(t).PodConfigMaps(t.Context(), f.ws)
				must(t, err)
				return f.mustResolve(t).Environment(digestKey, configMaps)
			}
			before := environmentWith(map[string]string{"region": "one", "other": "one"})
			if environmentWith(map[string]string{"region": "two", "other": "one"}) == before {
				t.Error("another region gives the same digest")
			}
			if environmentWith(nil) == before {
				t.Error("a missing ConfigMap gives the same digest")
			}
			if moved := environmentWith(map[string]string{"region": "one", "other": "two"}) != before; moved != c.allKeys {
				t.Errorf("another key moves the digest: %t, want %t", moved, c.allKeys)
			}
		})
	}
}
