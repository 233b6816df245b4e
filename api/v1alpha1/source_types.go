package v1alpha1

// Source says where the module is.
// +kubebuilder:validation:XValidation:rule="[has(self.inline), has(self.configMap), has(self.git), has(self.oci), has(self.flux)].filter(x, x).size() == 1",message="set exactly one of inline, configMap, git, oci and flux"
type Source struct {
	// Inline holds the module's files by relative path, such as main.tf or chart/Chart.yaml.
	// +kubebuilder:validation:MinProperties=1
	// +kubebuilder:validation:MaxProperties=500
	// +kubebuilder:validation:XValidation:rule="self.all(name, name != '' && !name.startsWith('/') && !name.matches('(^|/)[.][.](/|$)'))",message="file names must be relative and stay inside the source: remove a leading / and any .."
	// +optional
	Inline map[string]string `json:"inline,omitempty"`
	// ConfigMap names a ConfigMap whose keys are the module's files.
	// +optional
	ConfigMap *LocalReference `json:"configMap,omitempty"`
	// Git is a repository, polled for new commits.
	// +optional
	Git *GitSource `json:"git,omitempty"`
	// OCI is an artifact in a registry, polled for a new digest.
	// +optional
	OCI *OCISource `json:"oci,omitempty"`
	// Flux names a Flux source in this namespace.
	// +optional
	Flux *FluxSource `json:"flux,omitempty"`
	// Path is the root module's folder within the source.
	// +kubebuilder:default="."
	// +optional
	Path RelativePath `json:"path,omitempty"`
}

// RelativePath is a path that stays inside the source.
// +kubebuilder:validation:MaxLength=1024
// +kubebuilder:validation:XValidation:rule="!self.startsWith('/') && !self.matches('(^|/)[.][.](/|$)')",message="must be relative to the source's root: remove a leading / and any .."
type RelativePath string

// LocalReference names an object in the workspace's namespace.
type LocalReference struct {
	// Name is the object's name.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$`
	Name string `json:"name"`
}

// GitSource is a git repository.
type GitSource struct {
	// URL is an https://, http:// or ssh:// address, or user@host:path.
	// +kubebuilder:validation:MaxLength=2048
	// +kubebuilder:validation:XValidation:rule="self.matches('^(?i)(https?|ssh)://.') || self.matches('^[A-Za-z0-9._-]+@[A-Za-z0-9.-]+:.')",message="use an https://, http:// or ssh:// URL, or user@host:path; file:// and local paths are not supported"
	// +kubebuilder:validation:XValidation:rule="!self.matches('^[A-Za-z]+://[^/@]*:[^/@]*@')",message="move the password out of the URL, into the Secret that secretRef names"
	URL string `json:"url"`
	// Ref is a branch, a tag or a full commit id. The default is the remote's HEAD.
	// +kubebuilder:validation:MaxLength=255
	// +optional
	Ref string `json:"ref,omitempty"`
	// SecretRef names a Secret with credentials, under the keys that Flux uses.
	// +optional
	SecretRef *LocalReference `json:"secretRef,omitempty"`
	// Submodules says whether submodules are fetched.
	// +kubebuilder:default=true
	// +optional
	Submodules *bool `json:"submodules,omitempty"`
	// WatchPaths lists the files and folders that the module reads besides its own folder, local modules and
	// varFiles. A commit that touches none of them starts no run. Only a module that computes paths needs it.
	// +kubebuilder:validation:MaxItems=100
	// +listType=atomic
	// +optional
	WatchPaths []RelativePath `json:"watchPaths,omitempty"`
	// SparseCheckout lists the folders that a run downloads besides source.path, such as those of its local modules.
	// Without it, a run downloads the whole commit.
	// +kubebuilder:validation:MaxItems=100
	// +listType=atomic
	// +optional
	SparseCheckout []RelativePath `json:"sparseCheckout,omitempty"`
}

// OCISource is an artifact in an OCI registry.
type OCISource struct {
	// URL is oci://registry/repository, with :tag or @digest.
	// +kubebuilder:validation:MaxLength=2048
	// +kubebuilder:validation:XValidation:rule="self.matches('^(?i)oci://.')",message="use oci://registry/repository:tag or oci://registry/repository@digest"
	URL string `json:"url"`
	// SecretRef names a Secret with .dockerconfigjson, or username and password, and optionally ca.crt.
	// +optional
	SecretRef *LocalReference `json:"secretRef,omitempty"`
	// Insecure allows plain HTTP.
	// +optional
	Insecure bool `json:"insecure,omitempty"`
}

// FluxSource names a source of Flux's source-controller.
type FluxSource struct {
	// Kind is the source's kind.
	// +kubebuilder:validation:Enum=GitRepository;OCIRepository;Bucket;ExternalArtifact
	Kind string `json:"kind"`

	LocalReference `json:",inline"`
}
