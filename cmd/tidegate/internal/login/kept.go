// Package login signs a person in from the command line, and keeps their credentials.
package login

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/gofrs/flock"

	"github.com/tidegate/tidegate/cmd/tidegate/internal/client"
	"github.com/tidegate/tidegate/internal/model"
)

// Kept is the credentials for one server, which no other is ever sent.
type Kept struct {
	api  *client.Client
	file string
}

// For finds the place of a server's credentials. It fails if the user has no folder for settings.
func For(api *client.Client) (Kept, error) {
	dir, err := os.UserConfigDir()
	if err != nil {
		return Kept{}, fmt.Errorf("there is nowhere to keep credentials: %w", err)
	}
	return Kept{api, filepath.Join(dir, "tidegate", "credentials", url.QueryEscape(api.Server())+".json")}, nil
}

// Read returns no token if nobody is signed in.
func (k Kept) Read() (credentials model.Credentials, err error) {
	content, err := os.ReadFile(k.file)
	// A job may run with the home of another user.
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission) || errors.Is(err, syscall.ENOTDIR) {
		return credentials, nil
	}
	if err == nil {
		err = json.Unmarshal(content, &credentials)
	}
	if err != nil {
		return model.Credentials{}, fmt.Errorf("cannot read %s (%w); run `tidegate login` again", k.file, err)
	}
	return credentials, nil
}

// locked keeps other commands out. A provider may end the whole sign-in if a refresh token is used twice.
func (k Kept) locked(ctx context.Context, change func() error) error {
	if err := os.MkdirAll(filepath.Dir(k.file), 0o700); err != nil {
		return err
	}
	lock := flock.New(k.file + ".lock")
	if _, err := lock.TryLockContext(ctx, 20*time.Millisecond); err != nil {
		return fmt.Errorf("cannot lock %s: %w", lock.Path(), err)
	}
	defer lock.Close()
	return change()
}

// write replaces the file whole, with one that only its owner can read.
func (k Kept) write(credentials model.Credentials) error {
	draft, err := os.CreateTemp(filepath.Dir(k.file), "draft-")
	if err != nil {
		return err
	}
	defer os.Remove(draft.Name())
	if err := errors.Join(json.NewEncoder(draft).Encode(credentials), draft.Sync(), draft.Close()); err != nil {
		return err
	}
	return os.Rename(draft.Name(), k.file)
}

// Save keeps credentials in place of any others.
func (k Kept) Save(ctx context.Context, credentials model.Credentials) error {
	return k.locked(ctx, func() error { return k.write(credentials) })
}

// Renew is a client.Renew.
func (k Kept) Renew(ctx context.Context, refused string) (token string, err error) {
	err = k.locked(ctx, func() error {
		credentials, err := k.Read()
		switch token = credentials.Token; {
		case err != nil:
			return err
		case token == "":
			return errors.New("you have signed out; run `tidegate login`")
		case token != refused: // Another command has renewed it.
			return nil
		case credentials.RefreshToken == "":
			return errors.New("your sign-in has ended; run `tidegate login`")
		}
		// Once the refresh token is sent, the answer has the only one that still works.
		credentials, err = k.api.With(token, nil).Refresh(context.WithoutCancel(ctx), credentials.Provider, credentials.RefreshToken)
		if client.Transient(err) {
			return err
		} else if err != nil {
			return fmt.Errorf("your sign-in has ended; run `tidegate login`\n%w", err)
		}
		token = credentials.Token
		return k.write(credentials)
	})
	return token, err
}

// Remove forgets the credentials, and returns what they were.
func (k Kept) Remove(ctx context.Context) (credentials model.Credentials, err error) {
	err = k.locked(ctx, func() error {
		credentials, _ = k.Read() // A damaged file goes too.
		return os.RemoveAll(k.file)
	})
	return credentials, err
}
