package policy

import (
	"fmt"
	"slices"
	"time"
	_ "time/tzdata" // the image need not have time zones

	"github.com/driftsafe/driftsafe/api/v1alpha1"
)

type window struct {
	days       []string
	start, end time.Time
	zone       *time.Location
}

func parseWindow(w v1alpha1.Window) (window, error) {
	zone, err := time.LoadLocation(w.TimeZone)
	if err != nil || w.TimeZone == "Local" {
		return window{}, fmt.Errorf("timeZone %q is unknown: use an IANA name, in its exact letter case, such as Europe/Berlin", w.TimeZone)
	}
	opens, err := time.Parse("15:04", string(w.Start))
	if err != nil {
		return window{}, fmt.Errorf("start: write HH:MM: %w", err)
	}
	closes, err := time.Parse("15:04", string(w.End))
	if err != nil {
		return window{}, fmt.Errorf("end: write HH:MM: %w", err)
	}
	return window{days: w.Days, start: opens, end: closes, zone: zone}, nil
}

// nextOpening returns now if an apply may start now, and else when a window next opens. A window that does not
// parse never opens.
func nextOpening(windows []v1alpha1.Window, now time.Time) time.Time {
	if len(windows) == 0 {
		return now
	}
	next := now.AddDate(0, 0, 8)
	for _, spec := range windows {
		w, err := parseWindow(spec)
		if err != nil {
			continue
		}
		year, month, today := now.In(w.zone).Date()
		for day := today - 1; day <= today+7; day++ {
			noon := time.Date(year, month, day, 12, 0, 0, 0, w.zone)
			if len(w.days) > 0 && !slices.Contains(w.days, noon.Format("Mon")) {
				continue
			}
			lastDay := day
			if !w.end.After(w.start) {
				lastDay++
			}
			opens := time.Date(year, month, day, w.start.Hour(), w.start.Minute(), 0, 0, w.zone)
			closes := time.Date(year, month, lastDay, w.end.Hour(), w.end.Minute(), 0, 0, w.zone)
			if !now.Before(opens) && now.Before(closes) {
				return now
			}
			if opens.After(now) && opens.Before(closes) && opens.Before(next) {
				next = opens
			}
		}
	}
	return next
}
