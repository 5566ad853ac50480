package main

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/tidegate/tidegate/internal/document"
	"github.com/tidegate/tidegate/internal/validate"
	"github.com/tidegate/tidegate/rollout"
)

func weightCommand() *cobra.Command {
	var flags applyFlags
	var weights rollout.Weights
	var increment string
	cmd := &cobra.Command{
		Use:   "weight APP VERSION=WEIGHT...",
		Short: "Hold an app's live versions at a split",
		Long: `Move an app's live versions to a split, and hold them there under their checks.
Weights are relative, and a live version that is left out drains to zero.

Give both --increment and --interval, or neither to move at once. --wait keeps
waiting through a pause, a freeze or a version that is not ready.

Exit status with --wait: 0 the routers confirmed the split, 3 a version was rolled
back or something else took over first, 5 one of the app's jobs died.`,
		Example: "  tidegate weight shop v1=20 v2=80 --increment 5 --interval 10s --wait",
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) < 2 {
				return arguments(2, 2)(cmd, args)
			}
			return appArgument(1)(cmd, args[:1])
		},
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			weights.App = args[0]
			if weights.Weights, err = parseWeights(args[1:]); err != nil {
				return err
			}
			percent, err := parseNumber(cmp.Or(increment, "0"))
			if err != nil {
				return fmt.Errorf("--increment %.80q is not a percent; write it like 5", increment)
			}
			weights.Increment = rollout.Percent(percent)
			d := rollout.Document{Weights: &weights}
			if err := flagErrors(cmd.Flags(), validate.Document(d)); err != nil {
				return err
			}
			if cmd.Flags().Changed("increment") != cmd.Flags().Changed("interval") {
				return errors.New("--increment and --interval go together; give both, or neither to move all the traffic at once")
			}
			return flags.run(cmd, given(input{Parsed: document.Parsed{Document: d}}))
		},
	}
	cmd.Flags().StringVar(&increment, "increment", "", "the most traffic, in `percent`, that changes hands in one interval")
	cmd.Flags().DurationVar((*time.Duration)(&weights.Interval), "interval", 0, "the time between increments")
	cmd.Flags().StringVar(&weights.Reason, "reason", "", reasonUsage)
	envFlag(cmd, &weights.Environment, actIn)
	flags.register(cmd, "wait until the split is reached")
	return cmd
}

func parseWeights(args []string) (map[string]float64, error) {
	weights := map[string]float64{}
	for _, arg := range args {
		version, text, _ := strings.Cut(arg, "=")
		weight, err := parseNumber(text)
		if err != nil {
			return nil, fmt.Errorf("%.80q is not a version and its weight; write them like v1=20 v2=80", arg)
		}
		if _, repeated := weights[version]; repeated {
			return nil, fmt.Errorf("%.80q is given twice; give each version one weight", version)
		}
		weights[version] = weight
	}
	return weights, nil
}

func parseNumber(text string) (float64, error) {
	return strconv.ParseFloat(strings.TrimSuffix(text, "%"), 64)
}
