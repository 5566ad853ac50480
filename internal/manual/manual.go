// Package manual fills the generated regions of the manual's pages. It is no part of the binary.
//
// To write the pages again: go test ./internal/schema ./cmd/tidegate -run AreCurrent -update
package manual

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
)

// Update is the command that writes every generated file again.
const Update = "go test ./internal/schema ./cmd/tidegate -run AreCurrent -update"

var region = regexp.MustCompile(`(?s)<!--generated:(\w+)-->\n(.*?)<!--end-->`)

// Regions returns the name of each region of a page, which lies between <!--generated:NAME--> and <!--end-->.
func Regions(page string) (names []string) {
	for _, match := range region.FindAllStringSubmatch(page, -1) {
		names = append(names, match[1])
	}
	return names
}

// Fill returns the page with what generate gives in each region.
func Fill(page string, generate func(name string) (string, error)) (string, error) {
	// Without its end, a region would swallow the text up to the next one's.
	if strings.Count(page, "<!--generated") != len(Regions(page)) {
		return "", errors.New("a region is malformed: write <!--generated:NAME--> and <!--end-->, each on a line of its own")
	}
	var errs []error
	filled := region.ReplaceAllStringFunc(page, func(old string) string {
		name := Regions(old)[0]
		text, err := generate(name)
		errs = append(errs, err)
		return fmt.Sprintf("<!--generated:%s-->\n\n%s\n\n<!--end-->", name, strings.TrimSpace(text))
	})
	return filled, errors.Join(errs...)
}

// Table writes a Markdown table.
func Table(head []string, rows [][]string) string {
	lines := []string{strings.Join(head, " | "), strings.Repeat("---|", len(head)-1) + "---"}
	for _, row := range rows {
		var cells []string
		for _, cell := range row {
			cells = append(cells, strings.ReplaceAll(cell, "|", `\|`))
		}
		lines = append(lines, strings.Join(cells, " | "))
	}
	return strings.Join(lines, "\n")
}

// FirstSentence returns the first sentence of a text, with a capital and a full stop.
func FirstSentence(text string) string {
	first, _, _ := strings.Cut(text, ". ")
	if first == "" {
		return ""
	}
	return strings.ToUpper(first[:1]) + strings.TrimSuffix(first[1:], ".") + "."
}
