package diagnose

import (
	"regexp"
	"strings"
	"time"
)

// Lock is a state lock that someone has taken.
type Lock struct {
	ID string `json:"id"`
	// Who is user@hostname, so for a runner it names the pod.
	Who       string    `json:"who,omitempty"`
	Operation string    `json:"operation,omitempty"`
	Created   time.Time `json:"created,omitzero"`
}

// lockHeading starts the part of an error that describes a lock.
const lockHeading = "Lock Info:"

// DropCallersLock takes the description of a lock out of each error in ds that describes the failed command itself, and
// not the lock's holder. The backends pg and cloud do that, and so does http before Terraform 1.15. Such a lock looks
// like ours, and is someone else's. host and started say where and when the command started.
func DropCallersLock(ds []Diagnostic, host string, started time.Time) {
	for i, d := range ds {
		if lock := lockOf(d.Detail); lock != nil && strings.HasSuffix(lock.Who, "@"+host) && !lock.Created.Before(started) {
			ds[i].Detail, _, _ = strings.Cut(d.Detail, lockHeading)
		}
	}
}

// httpHolder finds the holder's id in the http backend's own words.
var httpHolder = regexp.MustCompile(`already locked:\s+ID=(\S+)`)

var lockField = regexp.MustCompile(`(?m)^[ \t]*(ID|Who|Operation|Created):[ \t]*(.*?)\s*$`)

func lockOf(detail string) *Lock {
	_, info, _ := strings.Cut(detail, lockHeading)
	var lock Lock
	if holder := httpHolder.FindStringSubmatch(detail); holder != nil {
		lock.ID = holder[1]
	}
	for _, field := range lockField.FindAllStringSubmatch(info, -1) {
		switch value := field[2]; field[1] {
		case "ID":
			lock.ID = value
		case "Who":
			lock.Who = value
		case "Operation":
			lock.Operation = value
		case "Created":
			if created, err := time.Parse("2006-01-02 15:04:05.999999999 -0700 MST", value); err == nil {
				lock.Created = created.UTC()
			}
		}
	}
	if lock.ID == "" {
		return nil
	}
	return &lock
}
