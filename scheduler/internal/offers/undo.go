package offers

import (
	"encoding/json"
	"maps"

	"github.com/tidegate/tidegate/internal/model"
)

// undoable takes back what a command did to a record, as far as another's answer could depend on it. A command changes
// no sites outside its environment, so only those inside are made anew.
// All that it keeps was read from JSON, so neither writing nor reading it again can fail.
type undoable struct {
	app    *model.App
	header []byte
	specs  map[int]*model.Spec
	// sites has each environment's, from before the first command there.
	sites map[string][]byte
	// spoiled is the environment of a command that has yet to be taken back, or nil.
	spoiled *string
}

func newUndoable(app *model.App) *undoable {
	header, _ := json.Marshal(app.Header)
	return &undoable{app: app, header: header, specs: maps.Clone(app.Specs), sites: map[string][]byte{}}
}

// reset readies the record for a command in an environment.
func (u *undoable) reset(environment string) {
	if u.spoiled != nil {
		u.app.Header, u.app.Specs = model.Header{}, maps.Clone(u.specs)
		_ = json.Unmarshal(u.header, &u.app.Header)
		_ = json.Unmarshal(u.sites[*u.spoiled], &u.app.Sites) // It replaces the entries that it has, and leaves the rest.
		u.spoiled = nil
	}
	if u.sites[environment] == nil {
		u.sites[environment], _ = json.Marshal(u.app.Line(environment).Sites)
	}
}
