package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"

	"github.com/tidegate/tidegate/state"
)

func backupCommand() *cobra.Command {
	var redis redisFlags
	var path string
	cmd := &cobra.Command{
		Use:   "backup --redis URL --out FILE",
		Short: "Save all state to a file, while Tidegate runs",
		Long: `Save all state as it is at one moment, while Tidegate runs. The file is readable only
by you, and replaces an older one only once it is complete. A Redis with no apps or
locations is refused, so that a scheduled backup cannot overwrite a good one after a loss.`,
		Args: arguments(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			if path == "" {
				return errors.New("--out is missing: name the file to write")
			}
			store, err := redis.open()
			if err != nil {
				return err
			}
			defer store.Close()
			var summary state.Summary
			err = replaceFile(path, func(out io.Writer) (err error) {
				summary, err = store.Backup(cmd.Context(), out)
				return err
			})
			if err != nil {
				return err
			}
			_, err = fmt.Fprintf(cmd.OutOrStdout(), "Saved %s.\n", describeBackup(summary))
			return err
		},
	}
	redis.add(cmd.Flags())
	cmd.Flags().StringVar(&path, "out", "", "the `file` to write; one that exists is replaced")
	return cmd
}

func describeBackup(s state.Summary) string {
	return fmt.Sprintf("the state of %s (apps: %d, locations: %d)", s.TakenAt.Format(time.RFC3339), s.Apps, s.Locations)
}

// replaceFile writes a file that only its owner can read. Whatever happens, the path holds all of the old or all of the new.
func replaceFile(path string, write func(io.Writer) error) error {
	if info, err := os.Lstat(path); err == nil && !info.Mode().IsRegular() {
		return fmt.Errorf("%s is not an ordinary file: name one, or a new one", path)
	}
	folder, err := os.Open(filepath.Dir(path))
	if err != nil {
		return err
	}
	defer folder.Close()
	file, err := os.CreateTemp(folder.Name(), ".tidegate-backup-*")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	if err := errors.Join(write(file), file.Sync(), file.Close()); err != nil {
		return err
	}
	if err := os.Rename(file.Name(), path); err != nil {
		return err
	}
	_ = folder.Sync() // Not every system can, and the file is whole either way.
	return nil
}
