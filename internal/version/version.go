// Package version holds the version that the build gives to every binary.
package version

// Version is set by the linker; see LDFLAGS in the Makefile.
var Version = "dev"
