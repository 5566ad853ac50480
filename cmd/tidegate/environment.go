package main

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/pflag"
)

// typedOnly lists the flags that a forgotten variable must never set. The environment says how to
// reach things; what a command acts on is typed, since a CI job's TIDEGATE_VERSION means something else.
var typedOnly = []string{
	"help", "yes", "force", "confirm",
	"file", "out", "id", "app", "version", "location", "all", "reason", "since", "follow",
	"type", "seconds", "path", "port", // Kubernetes sets TIDEGATE_PORT for a Service named tidegate.
	"number", "wave", "step", "increment", "interval", "from", "until", "region",
	"env", "to", "set", "link", "needs", "ship", "policy", "only", "provider", "namespace", "expires",
}

// typedHere annotates a flag that is typedOnly on some commands.
const typedHere = "typed"

// refuseEmpty catches a script's unset variable, where leaving the flag out would mean something else.
func refuseEmpty(flags *pflag.FlagSet, names ...string) error {
	for _, name := range names {
		if !flags.Changed(name) {
			continue
		}
		value := flags.Lookup(name).Value
		if list, ok := value.(pflag.SliceValue); ok && len(list.GetSlice()) == 0 || strings.TrimSpace(value.String()) == "" {
			return fmt.Errorf("--%s is empty; give it a value, or leave it out", name)
		}
	}
	return nil
}

// readEnvironment gives each flag that is not on the command line the value of its
// TIDEGATE_ variable. An empty variable counts as unset.
func readEnvironment(flags *pflag.FlagSet) error {
	var errs []error
	// These say where a request goes, and the one that is typed is meant.
	serverTyped := flags.Changed("server")
	flags.VisitAll(func(flag *pflag.Flag) {
		name := "TIDEGATE_" + strings.ToUpper(strings.ReplaceAll(flag.Name, "-", "_"))
		value := os.Getenv(name)
		if flag.Changed || value == "" || slices.Contains(typedOnly, flag.Name) || flag.Annotations[typedHere] != nil ||
			(flag.Name == "nats" || flag.Name == "redis") && serverTyped {
			return
		}
		if err := flags.Set(flag.Name, value); err != nil {
			errs = append(errs, fmt.Errorf("correct or unset the environment variable %s: %w", name, err))
		}
	})
	return errors.Join(errs...)
}
