package main

import (
	"github.com/hashicorp/terraform-plugin-go/tfprotov6"
	"github.com/hashicorp/terraform-plugin-go/tftypes"

	"github.com/driftsafe/driftsafe/test/fakecloud"
)

type attribute = tfprotov6.SchemaAttribute

func block(attributes ...*attribute) *tfprotov6.SchemaBlock {
	for _, a := range attributes {
		if a.Type == nil {
			a.Type = tftypes.String
		}
	}
	return &tfprotov6.SchemaBlock{Attributes: attributes}
}

var (
	providerSchema = &tfprotov6.Schema{Block: block(&attribute{Name: "endpoint", Optional: true})}

	setBlock = block(
		&attribute{Name: "name", Required: true},
		&attribute{Name: "value", Required: true},
		&attribute{Name: "type", Optional: true, Computed: true},
	)
	logBlock = block(&attribute{Name: "category", Required: true})

	objectSchema = &tfprotov6.Schema{Block: &tfprotov6.SchemaBlock{
		Attributes: block(
			&attribute{Name: "id", Computed: true},
			&attribute{Name: "link", Computed: true},
			&attribute{Name: "etag", Computed: true},
			&attribute{Name: "name", Required: true},
			&attribute{Name: "zone", Optional: true},
			&attribute{Name: "value", Optional: true},
			&attribute{Name: "secret", Optional: true, Sensitive: true},
			&attribute{Name: "network", Optional: true},
		).Attributes,
		BlockTypes: []*tfprotov6.SchemaNestedBlock{
			{TypeName: "set", Nesting: tfprotov6.SchemaNestedBlockNestingModeSet, Block: setBlock},
			{TypeName: "log", Nesting: tfprotov6.SchemaNestedBlockNestingModeSet, Block: logBlock},
		},
	}}

	dataSchemas = map[string]*tfprotov6.Schema{
		"fake_token": {Block: block(&attribute{Name: "token", Computed: true})},
		"fake_categories": {Block: block(
			&attribute{Name: "object", Required: true},
			&attribute{Name: "names", Computed: true, Type: tftypes.List{ElementType: tftypes.String}},
		)},
	}

	objectType = objectSchema.ValueType()
	null       = tftypes.NewValue(tftypes.String, nil)
	unknown    = tftypes.NewValue(tftypes.String, tftypes.UnknownValue)
)

func text(s string) tftypes.Value { return tftypes.NewValue(tftypes.String, s) }

// fields are the attributes of an object by name. They are nil for a null object.
type fields map[string]tftypes.Value

func decode(raw *tfprotov6.DynamicValue, typ tftypes.Type) (fields, error) {
	value, err := raw.Unmarshal(typ)
	if err != nil {
		return nil, err
	}
	return fieldsOf(value)
}

func fieldsOf(value tftypes.Value) (fields, error) {
	if value.IsNull() {
		return nil, nil
	}
	var f map[string]tftypes.Value
	err := value.As(&f)
	return f, err
}

func (f fields) value(typ tftypes.Type) tftypes.Value {
	if f == nil {
		return tftypes.NewValue(typ, nil)
	}
	return tftypes.NewValue(typ, map[string]tftypes.Value(f))
}

func (f fields) encode(typ tftypes.Type) (*tfprotov6.DynamicValue, error) {
	raw, err := tfprotov6.NewDynamicValue(typ, f.value(typ))
	return &raw, err
}

// text returns a string attribute, or "" if it is null or unknown.
func (f fields) text(name string) string {
	var s string
	if err := f[name].As(&s); err != nil {
		return ""
	}
	return s
}

func (f fields) object() fakecloud.Object {
	return fakecloud.Object{
		ID: f.text("id"), Name: f.text("name"), Zone: f.text("zone"), Value: f.text("value"),
		Secret: f.text("secret"), Network: f.text("network"), ETag: f.text("etag"),
	}
}

// load copies in what the cloud stores. The blocks live in the state alone.
func (f fields) load(o fakecloud.Object) {
	for name, s := range map[string]string{
		"id": o.ID, "name": o.Name, "zone": o.Zone, "value": o.Value,
		"secret": o.Secret, "network": o.Network, "etag": o.ETag, "link": o.Link(),
	} {
		switch {
		case s != "":
			f[name] = text(s)
		case !f[name].Equal(text("")):
			f[name] = null
		}
	}
}

func setOf(b *tfprotov6.SchemaBlock, elements ...tftypes.Value) tftypes.Value {
	return tftypes.NewValue(tftypes.Set{ElementType: b.ValueType()}, append([]tftypes.Value{}, elements...))
}
