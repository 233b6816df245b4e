package ledger

import "time"

// These types are the ledger of format 1, which release 0.1.0 stored. They never change. They use a type of the
// current format where that still has the same JSON, and the tests of the migration fail if it no longer has.

type ledger1 struct {
	DigestKey []byte      `json:"digestKey"`
	Sequence  int64       `json:"sequence"`
	Run       *run1       `json:"run"`
	LastRun   string      `json:"lastRun"`
	LastApply string      `json:"lastApply"`
	Warm      *WarmRunner `json:"warm"`
	DeadPods  []string    `json:"deadPods"`

	State    State          `json:"state"`
	Versions []Version      `json:"versions"`
	Rescued  *Version       `json:"rescued"`
	Outputs  Outputs        `json:"outputs"`
	Pins     pins1          `json:"pins"`
	Watch    Watch          `json:"watch"`
	Kept     *DestroyInputs `json:"kept"`

	Tried struct {
		Inputs   Inputs `json:"inputs"`
		Settings string `json:"settings"`
		Approval string `json:"approval"`
	} `json:"tried"`
	Handled  Requests `json:"handled"`
	Followup bool     `json:"followup"`
	Scope    *Scope   `json:"scope"`
	Settled  Inputs   `json:"settled"`
	Revision string   `json:"revision"`
	Adopted  bool     `json:"adopted"`
	Fallback bool     `json:"fallback"`
	Check    struct {
		Last     time.Time `json:"last"`
		Good     time.Time `json:"good"`
		Failures int       `json:"failures"`
		Failure  Note      `json:"failure"`
	} `json:"check"`

	Waiting *struct {
		Summary PlanSummary `json:"summary"`
		Plan    Blob        `json:"plan"`
		Note    Note        `json:"note"`
	} `json:"waiting"`
	Allowed *struct {
		Plan       Blob       `json:"plan"`
		Approval   *approval1 `json:"approval"`
		Spent      []string   `json:"spent"`
		Recovering bool       `json:"recovering"`
	} `json:"allowed"`
	UsedApprovals []string `json:"usedApprovals"`
	Journal       *struct {
		Plan    Blob            `json:"plan"`
		Created []CreatedObject `json:"created"`
		Final   bool            `json:"final"`
	} `json:"journal"`
	Holds []Hold  `json:"holds"`
	Pause *pause1 `json:"pause"`
	Retry struct {
		Note

		Count     int32     `json:"count"`
		At        time.Time `json:"at"`
		Lock      *Lock     `json:"lock"`
		LockWaits int       `json:"lockWaits"`
	} `json:"retry"`

	Findings    []Finding `json:"findings"`
	Drift       []Drift   `json:"drift"`
	Observed    bool      `json:"observed"`
	Corrections []struct {
		Drift Drift     `json:"drift"`
		Count int       `json:"count"`
		At    time.Time `json:"at"`
		Held  bool      `json:"held"`
	} `json:"corrections"`
	Foreign bool `json:"foreign"`
}

type pins1 struct {
	Asked     string       `json:"asked"`
	Engine    string       `json:"engine"`
	Version   string       `json:"version"`
	Providers ProviderPins `json:"locked"`
}

type approval1 struct {
	Plan string      `json:"plan"`
	Via  ApprovalVia `json:"via"`
	User string      `json:"user"`
}

type pause1 struct {
	Note

	Sticky    bool     `json:"sticky"`
	Addresses []string `json:"addresses"`
	Over      *pause1  `json:"over"`
}

type run1 struct {
	Name string `json:"name"`
	Spec struct {
		Workspace string  `json:"workspace"`
		Trigger   Trigger `json:"trigger"`
		Scope     *Scope  `json:"scope"`
	} `json:"spec"`
	Status struct {
		Note

		Outcome        Outcome   `json:"outcome"`
		Sequence       int64     `json:"sequence"`
		JobName        string    `json:"jobName"`
		StartTime      time.Time `json:"startTime"`
		CompletionTime time.Time `json:"completionTime"`
		Steps          []struct {
			Name      string    `json:"name"`
			StartTime time.Time `json:"startTime"`
			Duration  string    `json:"duration"`
			Failed    bool      `json:"failed"`
		} `json:"steps"`
		Plan     *PlanSummary `json:"plan"`
		Approval *approval1   `json:"approval"`
		Findings []Finding    `json:"findings"`
	} `json:"status"`

	Inputs   Inputs   `json:"inputs"`
	Settings string   `json:"settings"`
	Source   Revision `json:"source"`
	Request  string   `json:"request"`
	Destroy  bool     `json:"destroy"`
	PodKey   string   `json:"podKey"`

	Launched time.Time      `json:"launched"`
	Pod      *Pod           `json:"pod"`
	Tool     pins1          `json:"tool"`
	Backend  Backend        `json:"backend"`
	FromKept bool           `json:"fromKept"`
	Keep     *DestroyInputs `json:"keep"`

	Step    Step        `json:"step"`
	Options PlanOptions `json:"options"`
	Applies int         `json:"applies"`
	Errors  []string    `json:"errors"`
	Stuck   []Finding   `json:"stuck"`
	Then    *struct {
		Outcome Outcome `json:"outcome"`
		Note    Note    `json:"note"`
	} `json:"then"`

	Stop         Outcome   `json:"stop"`
	GoneAt       time.Time `json:"goneAt"`
	SeenAt       time.Time `json:"seenAt"`
	EarlierRetry string    `json:"earlierRetry"`
	Abandoned    bool      `json:"abandoned"`
}
