package function

import "runtime/debug"

// ServerVersion returns the version that Go recorded in the binary.
func ServerVersion() string {
	if build, ok := debug.ReadBuildInfo(); ok {
		return build.Main.Version
	}
	return "(unknown)"
}
