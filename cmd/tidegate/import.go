package main

import (
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tidegate/tidegate/cmd/tidegate/internal/convert"
	"github.com/tidegate/tidegate/cmd/tidegate/internal/term"
	"github.com/tidegate/tidegate/internal/document"
	"github.com/tidegate/tidegate/rollout"
)

func importCommand() *cobra.Command {
	var files fileFlag
	var options convert.Options
	var only string
	cmd := &cobra.Command{
		Use:   "import -f FILE",
		Short: "Turn the objects of Argo Rollouts or Flagger into an App and a Policy, and list what does not carry over",
		Long: `Turn the objects of Argo Rollouts or Flagger into an App and a Policy, with the
Kubernetes objects that they need. It reads only the files, and changes nothing.

It exits 7 if some field did not carry over, and 8 if that was a check.`,
		Example: `  tidegate import -f old.yaml --only kubernetes > for-git.yaml
  tidegate import -f old.yaml --only tidegate > app.yaml`,
		Args: arguments(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := refuseEmpty(cmd.Flags(), "only", "namespace", "provider"); err != nil {
				return err
			}
			if only != "" && only != "tidegate" && only != "kubernetes" {
				return fmt.Errorf("--only is %q: write tidegate or kubernetes", only)
			}
			if len(options.Environments) == 0 {
				return errors.New("--env is empty: name the Environment that the app runs in")
			}
			objects, err := files.objects(cmd)
			if err != nil {
				return err
			}
			results, unread := convert.Convert(objects, options)
			if len(results) == 0 {
				return errors.New("the input has no Rollout of argoproj.io and no Canary of flagger.app: add one with -f")
			}
			return printImport(cmd, results, unread, only)
		},
	}
	files.register(cmd)
	cmd.Flags().StringVar(&only, "only", "", "print only the documents for `tool`: tidegate or kubernetes")
	cmd.Flags().StringSliceVar(&options.Environments, "env", []string{"production"}, "the App's Environments, by `name` and in order")
	cmd.Flags().StringVar(&options.Namespace, "namespace", "default", "the `name` of the namespace, for objects that have none")
	cmd.Flags().StringVar(&options.Provider, "provider", "", "the `name` that Flagger has as -mesh-provider, for Canaries that have none")
	return cmd
}

// objects reads all the files as Kubernetes objects.
func (f fileFlag) objects(cmd *cobra.Command) (objects []convert.Object, err error) {
	if len(f) == 0 {
		return nil, fmt.Errorf("no file is named; write: %s -f FILE", cmd.CommandPath())
	}
	problems := f.each(cmd.Context(), cmd.InOrStdin(), func(file string, data []byte) []string {
		found, problems := convert.Read(file, data)
		objects = append(objects, found...)
		return problems
	})
	if len(problems) > 0 {
		return nil, errors.New(strings.Join(problems, "\n"))
	}
	return objects, nil
}

// printImport puts the account on standard error, after the documents so that it stays in sight.
func printImport(cmd *cobra.Command, results []convert.Result, unread []string, only string) error {
	var documents []string
	var account []term.Line
	code, failed := exitDone, false
	for _, r := range results {
		var texts []string
		if r.Err == nil {
			texts, r.Err = importedDocuments(r, only)
		}
		if r.Err != nil {
			failed, account = true, append(account, term.Line{term.Red.Textf("%s: not converted: ", r.Source), term.Plain.Text(r.Err.Error())})
			continue
		}
		verdict, style, exit := importVerdict(r)
		documents, code = append(documents, texts...), max(code, exit)
		account = append(account, term.Line{style.Textf("%s: %s", r.Source, verdict)})
		for _, remark := range r.Remarks {
			style := map[convert.Level]term.Style{convert.LostCheck: term.Red, convert.Note: term.Dim}[remark.Level]
			account = append(account, term.Indent(2, term.Line{style.Text(remark.String())})...)
		}
	}
	if len(unread) > 0 {
		account = append(account, term.Line{term.Dim.Text("Not in the output: " + strings.Join(unread, ", "))})
	}
	if _, err := io.WriteString(cmd.OutOrStdout(), strings.Join(documents, "---\n")); err != nil {
		return err
	}
	term.New(cmd.ErrOrStderr()).Print(account...)
	switch {
	case failed:
		return exitFailed
	case code != exitDone:
		return code
	}
	return nil
}

func importVerdict(r convert.Result) (string, term.Style, exitCode) {
	switch worst := r.Worst(); {
	case worst == convert.LostCheck:
		return "converted in part, and CHECKS WERE LOST: a version that they would have stopped now needs only an approval", term.Red, exitLostCheck
	case worst >= convert.Stricter:
		return "converted in part", term.Yellow, exitInPart
	}
	return "converted whole", term.Green, exitDone
}

// importedDocuments heads the Policy with what it lacks, since a file outlives what a terminal showed.
func importedDocuments(r convert.Result, only string) (texts []string, err error) {
	add := func(text string, failure error) { texts, err = append(texts, text), errors.Join(err, failure) }
	if only != "tidegate" {
		for _, object := range r.Objects {
			add(document.ObjectYAML(object))
		}
	}
	if only != "kubernetes" {
		var head strings.Builder
		verdict, _, _ := importVerdict(r)
		fmt.Fprintln(&head, term.Line{term.Plain.Textf("# %s: %s", r.Source, verdict)})
		for _, remark := range r.Remarks {
			if remark.Level != convert.Note {
				fmt.Fprintln(&head, term.Line{term.Plain.Textf("#   %s", remark)})
			}
		}
		policy, failure := document.YAML(rollout.Document{Policy: &r.Policy})
		add(head.String()+policy, failure)
		add(document.YAML(rollout.Document{AppSpec: &r.App}))
	}
	return texts, err
}
