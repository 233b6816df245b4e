package engine

import (
	"archive/zip"

	"github.com/driftsafe/driftsafe/internal/tfstate"
)

// StateOfPlan reads, from a plan file, the state that the plan was made from. It fails for an encrypted plan.
func StateOfPlan(planFile string) (*tfstate.State, error) {
	archive, err := zip.OpenReader(planFile)
	if err != nil {
		return nil, err
	}
	defer func() { _ = archive.Close() }()
	read := func(name string) (*tfstate.State, error) {
		file, err := archive.Open(name)
		if err != nil {
			return nil, err
		}
		defer func() { _ = file.Close() }()
		return tfstate.Read(file)
	}
	// Only the refreshed state has the lineage and serial.
	refreshed, err := read("tfstate")
	if err != nil {
		return nil, err
	}
	s, err := read("tfstate-prev")
	if err != nil {
		return nil, err
	}
	s.Lineage, s.Serial, s.Secrets = refreshed.Lineage, refreshed.Serial, append(s.Secrets, refreshed.Secrets...)
	return s, nil
}
