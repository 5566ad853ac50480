package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/tidegate/tidegate/cmd/tidegate/internal/client"
	"github.com/tidegate/tidegate/cmd/tidegate/internal/term"
	"github.com/tidegate/tidegate/cmd/tidegate/internal/view"
	"github.com/tidegate/tidegate/rollout"
)

// maxID leaves room for the number that tells one app's documents apart.
const maxID = 100

// transport carries requests to Tidegate and their progress back.
type transport interface {
	// Submit returns the verdict on a document.
	Submit(ctx context.Context, id string, document rollout.Document) (rollout.Answer, error)
	// Follow reports the status of an accepted rollout or Ship until it has ended or is blocked.
	Follow(ctx context.Context, accepted rollout.Answer, report func(rollout.VersionStatus, *rollout.Serving)) error
	// AwaitWeights returns what came of an accepted Weights request.
	AwaitWeights(ctx context.Context, id string, weights rollout.Weights) (client.Ending, error)
	// AwaitEndpoints does so for an Endpoints request.
	AwaitEndpoints(ctx context.Context, accepted rollout.Answer) (client.Ending, error)
	// App and Apps return status.
	App(ctx context.Context, app, version, environment string) (rollout.AppStatus, error)
	Apps(ctx context.Context, listing client.Listing) ([]rollout.AppStatus, error)
}

type applyFlags struct {
	client  eitherFlags
	wait    bool
	timeout time.Duration
	id      string
}

// result is what came of one document. With --wait, a rollout's has the status that it was last seen in.
type result struct {
	rollout.Answer
	Status *rollout.VersionStatus `json:"status,omitempty"`
	// started marks a request that set a rollout or a Ship going, or found it going already.
	started bool
	// weights is the document, if it is a Weights that was accepted.
	weights *rollout.Weights
	// moves marks an Endpoints request that has set hosts moving.
	moves bool
}

// source gives a command the documents to send.
type source func(context.Context, *session) ([]input, error)

func given(inputs ...input) source {
	return func(context.Context, *session) ([]input, error) { return inputs, nil }
}

func applyCommand() *cobra.Command {
	var flags applyFlags
	var files fileFlag
	cmd := &cobra.Command{
		Use:   "apply -f FILE",
		Short: "Submit documents, and with --wait follow their rollouts to the end",
		Long: `Submit documents. All files are checked first, and if one has a problem nothing
is sent. Locations go before the rest. With --nats it needs no access to the API.

The rest are sent in the order written, so put a Policy ahead of its Environment,
that ahead of its App, and the App ahead of its Ship. If the server refuses one,
apply stops there, and says how many were accepted.

The same document under the same --id within a day gets the first answer, so a CI
job can pass its run's id and be repeated safely. Another document under that id
is refused. An app's second document gets ID.doc2, and so on.

--wait keeps waiting through a pause, and for five minutes if the API is away.
With several rollouts it waits for all, and exits with the first of 1, 3, 5 and 4
that applies. With --nats it shows events in place of a table of traffic.

With -o json it prints one object for each document: "verdict", the fields of the
answer's event, and with --wait the version's "status".

Exit status: 0 done, 1 refused or error, 3 rolled back, superseded or killed,
4 timed out, 5 blocked.`,
		Example: "  tidegate apply -f locations.yaml -f shop.yaml --wait --timeout 1h",
		Args:    arguments(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			return flags.run(cmd, func(ctx context.Context, s *session) ([]input, error) {
				inputs, _, err := files.load(ctx, cmd, s)
				if err == nil {
					err = checkOnServer(ctx, s, inputs)
				}
				return inputs, err
			})
		},
	}
	files.register(cmd)
	flags.register(cmd, "follow each rollout and Ship until it ends or is blocked, and each Weights and Endpoints until it is reached")
	return cmd
}

func (f *applyFlags) register(cmd *cobra.Command, waitUsage string) {
	cmd.Flags().BoolVar(&f.wait, "wait", false, waitUsage)
	cmd.Flags().DurationVar(&f.timeout, "timeout", 0, "stop waiting after this long; the traffic goes on moving")
	cmd.Flags().StringVar(&f.id, "id", "", "request `id`; sent again within a day, it changes nothing")
	f.client.register(cmd)
}

func (f *applyFlags) validate() error {
	if f.timeout < 0 {
		return fmt.Errorf("--timeout %v is negative; give a time such as 30m, or 0 for no limit", f.timeout)
	}
	if len(f.id) > maxID || strings.ContainsFunc(f.id, func(r rune) bool { return !visibleASCII(r) }) {
		return fmt.Errorf("--id must be at most %d ASCII letters, digits and punctuation marks, with no spaces", maxID)
	}
	return nil
}

func (f *applyFlags) run(cmd *cobra.Command, load source) error {
	if err := f.validate(); err != nil {
		return err
	}
	ctx := cmd.Context()
	if f.timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, f.timeout, timeoutError{fmt.Errorf("timed out after %v", f.timeout)})
		defer cancel()
	}
	s, err := f.client.connect(cmd)
	if err != nil {
		return err
	}
	defer s.close()
	inputs, err := load(ctx, s)
	if errors.Is(err, exitFailed) {
		s.stderr.Print(term.Line{term.Plain.Text("Nothing was sent.")})
	}
	if err != nil {
		return err
	}
	return f.apply(ctx, s, s.transport(f.wait), inputs)
}

func (f *applyFlags) apply(ctx context.Context, s *session, via transport, inputs []input) error {
	results, err := submit(ctx, s, via, f.id, locationsFirst(inputs))
	if err == nil && f.wait {
		err = wait(ctx, s, via, results)
	}
	if s.json {
		for _, r := range results {
			s.stdout.JSON(r)
		}
	}
	return errors.Join(outcome(s, results, err), s.stdout.Err())
}

func locationsFirst(inputs []input) []input {
	var locations, rest []input
	for _, in := range inputs {
		if in.Location != nil {
			locations = append(locations, in)
		} else {
			rest = append(rest, in)
		}
	}
	return slices.Concat(locations, rest)
}

// submit sends the documents in order, and stops at the first that is not accepted, since the rest may rely on it.
func submit(ctx context.Context, s *session, via transport, id string, inputs []input) ([]result, error) {
	var results []result
	for i, requestID := range requestIDs(id, inputs) {
		in := inputs[i]
		answer, err := via.Submit(ctx, requestID, in.Document)
		if answer.Verdict != "" {
			answer.Problems = in.Relocate(answer.Problems)
			results = append(results, resultOf(in.Document, answer))
		}
		switch {
		case err != nil:
			err = fmt.Errorf("%s: %w", subject(in.Document), unanswered(err))
		case answer.Verdict != rollout.RequestAccepted:
			s.stderr.Print(view.Answer(subject(in.Document), answer))
			s.printProblems(describe(in.file, in.asTyped(answer.Problems)))
			err = exitFailed
		default:
			s.person().Print(view.Answer(subject(in.Document), answer))
			continue
		}
		if left := len(inputs) - i - 1; i > 0 || left > 0 {
			s.stderr.Print(term.Line{term.Plain.Textf("Stopped at document %d of %d: %d accepted, %d not sent.", i+1, len(inputs), i, left)})
		}
		return results, err
	}
	return results, nil
}

func resultOf(d rollout.Document, answer rollout.Answer) result {
	if answer.Verdict != rollout.RequestAccepted {
		return result{Answer: answer}
	}
	starts := d.Rollout != nil || d.Ship != nil || d.Command != nil && (d.Command.Action == rollout.ActionRetry || d.Command.Action == rollout.ActionRestart || d.Command.Action == rollout.ActionRollback)
	return result{Answer: answer, started: starts && (answer.Number > 0 || answer.Ship > 0), weights: d.Weights, moves: d.Endpoints != nil && answer.Reason == "Submitted"}
}

// requestIDs gives each document an id. Ids are told apart within an app, so with a
// chosen id an app's first document carries it as it is, and its later ones add a number.
func requestIDs(chosen string, inputs []input) []string {
	ids := make([]string, len(inputs))
	seen := map[string]int{}
	for i, in := range inputs {
		seen[in.App()]++
		switch n := seen[in.App()]; {
		case chosen == "":
			ids[i] = rand.Text()
		case n == 1:
			ids[i] = chosen
		default:
			ids[i] = fmt.Sprintf("%s.doc%d", chosen, n)
		}
	}
	return ids
}
