package main

import (
	"flag"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/tidegate/tidegate/internal/manual"
	"github.com/tidegate/tidegate/internal/testenv"
)

var updateReference = flag.Bool("update", false, "write the generated parts of "+referenceFile+" again")

const referenceFile = "../../docs/reference/commands.md"

var (
	// companion matches the flags that come with --server, --nats or --redis, which a synopsis leaves out.
	companion    = regexp.MustCompile(`^(output|token|token-command|(server|nats|redis)-(ca|cert|key|creds|inbox))$`)
	usageDefault = regexp.MustCompile(` \(default:? (.*)\)$`)
)

func TestTheReferencesCommandsAreCurrent(t *testing.T) {
	page := string(testenv.Must(os.ReadFile(referenceFile)))
	want, err := manual.Fill(page, newReference(rootCommand()).generate)
	testenv.Check(t, err)
	if *updateReference {
		testenv.Check(t, os.WriteFile(referenceFile, []byte(want), 0o600))
	} else if page != want {
		t.Errorf("%s is out of date: run %s", referenceFile, manual.Update)
	}
}

// reference tells of the commands. A flag that several have in the same words is told once.
type reference struct {
	commands []*cobra.Command
	takers   map[flagText]int
}

type flagText struct{ name, byDefault, meaning string }

func newReference(root *cobra.Command) reference {
	cobra.EnableCommandSorting = false
	r := reference{takers: map[flagText]int{}}
	for _, command := range root.Commands() {
		r.commands = append(append(r.commands, command), command.Commands()...)
	}
	for _, command := range r.commands {
		command.LocalFlags().VisitAll(func(f *pflag.Flag) { r.takers[textOf(f)]++ })
	}
	return r
}

// textOf keeps a flag's usage up to the first semicolon, and its default.
func textOf(f *pflag.Flag) flagText {
	_, usage := pflag.UnquoteUsage(f)
	text := flagText{name: "`--" + f.Name + "`"}
	if f.Shorthand != "" {
		text.name = "`-" + f.Shorthand + "`, " + text.name
	}
	if match := usageDefault.FindStringSubmatch(usage); match != nil {
		text.byDefault, usage = match[1], strings.TrimSuffix(usage, match[0])
	} else if !slices.Contains([]string{"", "0", "0s", "false", "[]"}, f.DefValue) {
		text.byDefault = "`" + strings.Trim(f.DefValue, "[]") + "`"
	}
	text.meaning, _, _ = strings.Cut(strings.TrimSuffix(usage, " (required)"), ";")
	return text
}

func (r reference) generate(region string) (string, error) {
	switch region {
	case "shared":
		return r.shared(), nil
	case "commands":
		var sections []string
		for _, command := range r.commands {
			sections = append(sections, r.section(command))
		}
		return strings.Join(sections, "\n\n"), nil
	}
	return "", fmt.Errorf("there is no region %s", region)
}

func (r reference) shared() string {
	var rows [][]string
	for text, takers := range r.takers {
		if takers > 1 {
			rows = append(rows, []string{text.name, text.byDefault, text.meaning})
		}
	}
	key := func(row []string) string { return strings.ReplaceAll(strings.Join(row, " "), "`", "") }
	slices.SortFunc(rows, func(a, b []string) int { return strings.Compare(key(a), key(b)) })
	return manual.Table([]string{"Flag", "Default", "Meaning"}, rows)
}

func (r reference) section(command *cobra.Command) string {
	heading := "### " + command.Name() + "\n\n"
	synopsis, own := command.Use, ""
	if command.Parent().HasParent() {
		heading, synopsis = "", command.Parent().Name()+" "+synopsis
	}
	command.LocalFlags().VisitAll(func(f *pflag.Flag) {
		switch text := textOf(f); {
		case r.takers[text] == 1 && text.byDefault != "":
			own += fmt.Sprintf("\n- %s: %s (default: %s)", text.name, text.meaning, text.byDefault)
		case r.takers[text] == 1:
			own += fmt.Sprintf("\n- %s: %s", text.name, text.meaning)
		case !companion.MatchString(f.Name) && !strings.Contains(command.Use, "--"+f.Name+" ") && !strings.Contains(command.Use, " -"+f.Shorthand+" "):
			synopsis += " [--" + f.Name + "]"
		}
	})
	return strings.TrimSpace(fmt.Sprintf("%s`%s`\n\n%s.\n%s", heading, synopsis, command.Short, own))
}
