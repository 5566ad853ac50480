// Package settingsfile reads the files that a server's flags name.
package settingsfile

import (
	"errors"
	"io"
	"os"

	"github.com/tidegate/tidegate/internal/document"
	"github.com/tidegate/tidegate/rollout"
)

// Read parses a file. Its error gives each problem with the file's name and the line.
func Read[T any](file string, parse func([]byte) (T, []rollout.Problem)) (settings T, err error) {
	opened, err := os.Open(file)
	if err != nil {
		return settings, err
	}
	defer opened.Close()
	data, err := io.ReadAll(io.LimitReader(opened, document.MaxSize+1))
	if err != nil {
		return settings, err
	}
	settings, problems := parse(data)
	for _, p := range problems {
		err = errors.Join(err, errors.New(document.Describe(file, p)))
	}
	return settings, err
}
