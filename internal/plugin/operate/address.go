package operate

import (
	"fmt"

	"github.com/driftsafe/driftsafe/internal/address"
)

// canonicalAddresses rewrites addresses that a user typed into the form that the engines use.
func canonicalAddresses(typed []string) ([]string, error) {
	var addresses []string
	for _, text := range typed {
		canonical, err := address.Canonical(text)
		if err != nil {
			return nil, fmt.Errorf("%w: %w. In a shell, put single quotes around an address that has a key", ErrRefused, err)
		}
		addresses = append(addresses, canonical)
	}
	return addresses, nil
}
