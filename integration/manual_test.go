package integration

import (
	"fmt"
	"io/fs"
	"os"
	"path"
	"regexp"
	"strings"
	"testing"

	"github.com/tidegate/tidegate/internal/testenv"
)

// sources returns the text of the repository's files that have a suffix, by path.
func sources(t *testing.T, suffix string) map[string]string {
	return sourcesWhere(t, func(name string) bool { return strings.HasSuffix(name, suffix) })
}

func sourcesWhere(t *testing.T, wanted func(name string) bool) map[string]string {
	root, texts := os.DirFS(".."), map[string]string{}
	testenv.Check(t, fs.WalkDir(root, ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && name != "." && strings.HasPrefix(entry.Name(), "."):
			return fs.SkipDir
		case !entry.IsDir() && wanted(name):
			texts[name] = string(testenv.Must(fs.ReadFile(root, name)))
		}
		return nil
	}))
	return texts
}

var (
	fencedCode = regexp.MustCompile("(?ms)^ *```.*?^ *```")
	// headingNoise is what an anchor leaves out: punctuation, and the address of a link.
	headingNoise = regexp.MustCompile(`[^\pL\pN _\]-]|\](\([^)]*\))?`)
)

// anchorsOf returns the anchors that GitHub gives to a page's headings.
func anchorsOf(page string) map[string]bool {
	anchors := map[string]bool{}
	for _, heading := range regexp.MustCompile(`(?m)^#+ +(.*\S)`).FindAllStringSubmatch(fencedCode.ReplaceAllString(page, ""), -1) {
		name := strings.ReplaceAll(strings.ToLower(headingNoise.ReplaceAllString(heading[1], "")), " ", "-")
		anchor := name
		for repeat := 1; anchors[anchor]; repeat++ {
			anchor = fmt.Sprintf("%s-%d", name, repeat)
		}
		anchors[anchor] = true
	}
	return anchors
}

func TestLinksLeadToFilesAndHeadings(t *testing.T) {
	t.Parallel()
	pages, anchors := sources(t, ".md"), map[string]map[string]bool{}
	for name, text := range pages {
		anchors[name] = anchorsOf(text)
	}
	follow := func(from, file, anchor string) {
		if _, err := os.Stat(path.Join("..", file)); err != nil {
			t.Errorf("%s: there is no %s", from, file)
		} else if headings, isPage := anchors[file]; isPage && anchor != "" && !headings[anchor] {
			t.Errorf("%s: %s has no heading for #%s", from, file, anchor)
		}
	}

	link := regexp.MustCompile(`\]\(([^:#)]*)(?:#([^)]*))?\)`)
	for name, text := range pages {
		for _, match := range link.FindAllStringSubmatch(fencedCode.ReplaceAllString(text, ""), -1) {
			file := name
			if match[1] != "" {
				file = path.Join(path.Dir(name), match[1])
			}
			follow(name, file, match[2])
		}
	}

	// Messages, comments and the files to deploy name a page by its path from the root.
	mention := regexp.MustCompile(`\b(docs/[\w/-]+\.md)(?:#([\w-]+))?`)
	for name, text := range sourcesWhere(t, func(name string) bool {
		// The tests of upgrades read the manuals of earlier releases.
		return strings.HasPrefix(name, "deploy/") || strings.HasSuffix(name, ".go") && !strings.HasPrefix(name, "integration/upgrade/")
	}) {
		for _, match := range mention.FindAllStringSubmatch(text, -1) {
			follow(name, match[1], match[2])
		}
	}
}

func TestTheGuaranteesNameTestsThatExist(t *testing.T) {
	t.Parallel()
	known := map[string]bool{}
	declared := regexp.MustCompile(`(?m)^func (Test\w+)`)
	for _, text := range sources(t, "_test.go") {
		for _, match := range declared.FindAllStringSubmatch(text, -1) {
			known[match[1]] = true
		}
	}
	for scenario := range sources(t, ".txt") {
		known[path.Base(scenario)] = true
	}
	page := string(testenv.Must(os.ReadFile("../docs/guarantees.md")))
	named := regexp.MustCompile("`(Test\\w+|[\\w-]+\\.txt)`").FindAllStringSubmatch(page, -1)
	if len(named) == 0 {
		t.Error("no test is named")
	}
	for _, match := range named {
		if !known[match[1]] {
			t.Errorf("there is no %s", match[1])
		}
	}
}
