package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"runtime"
	"runtime/debug"
)

// release is set by make dist. Other builds have the version that Go finds in the repository.
var release string

type versionCommand struct {
	JSON bool `help:"Print it as JSON."`
}

func (c *versionCommand) Help() string { return examples("flightd version") }

func (c *versionCommand) Run(out io.Writer) error {
	version, platform := release, runtime.GOOS+"/"+runtime.GOARCH
	if build, ok := debug.ReadBuildInfo(); ok {
		version = cmp.Or(version, build.Main.Version)
	}
	if c.JSON {
		return json.NewEncoder(out).Encode(map[string]string{"version": version, "go": runtime.Version(), "platform": platform})
	}
	_, err := fmt.Fprintln(out, "flightd", version, runtime.Version(), platform)
	return err
}
