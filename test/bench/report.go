//go:build cluster

package main

import (
	"fmt"
	"slices"
	"time"
)

// samples are times, in seconds.
type samples []float64

func (s *samples) add(d time.Duration) { *s = append(*s, d.Seconds()) }

func (s samples) median() float64 {
	sorted := slices.Sorted(slices.Values(s))
	return (sorted[(len(s)-1)/2] + sorted[len(s)/2]) / 2
}

func (s samples) String() string {
	if len(s) == 1 {
		return fmt.Sprintf("%.2f", s[0])
	}
	return fmt.Sprintf("%.2f (%.2f-%.2f)", s.median(), slices.Min(s), slices.Max(s))
}

// target allows factor times the floor, plus some seconds. The zero target allows anything.
type target struct{ factor, plus float64 }

func printLine(name, got, floor, ratio, target, verdict string) {
	fmt.Printf("%-58s %-21s %-21s %-6s %-20s %s\n", name, got, floor, ratio, target, verdict)
}

func verdict(met bool) string {
	if met {
		return "met"
	}
	return "MISSED"
}

// compare prints a time against its floor.
func compare(name string, got, floor samples, want target) {
	goal, result := "none", ""
	if want != (target{}) {
		goal, result = fmt.Sprintf("%g x floor", want.factor), verdict(got.median() <= want.factor*floor.median()+want.plus)
	}
	if want.plus > 0 {
		goal += fmt.Sprintf(" + %g s", want.plus)
	}
	printLine(name, got.String(), floor.String(), fmt.Sprintf("%.2f", got.median()/floor.median()), goal, result)
}

// within prints a time against a fixed limit.
func within(name string, got samples, limit float64) {
	printLine(name, got.String(), "", "", fmt.Sprintf("%g s", limit), verdict(got.median() <= limit))
}

// atMost prints an amount against a fixed limit.
func atMost(name string, got, limit float64, unit string) {
	printLine(name, fmt.Sprintf("%.1f %s", got, unit), "", "", fmt.Sprintf("%g %s", limit, unit), verdict(got <= limit))
}

// note prints a figure that has no target.
func note(name, format string, args ...any) {
	fmt.Printf("%-58s %s\n", name, fmt.Sprintf(format, args...))
}
