// Package dashboard serves the pages for people. They are static files that hold no data:
// all that they show or do goes through the JSON API, under its access control.
// They are plain ES modules with no build step. `make lint` checks their JSDoc types.
package dashboard

import (
	"embed"
	"encoding/json"
	"fmt"
	"net/http"

	"github.com/tidegate/tidegate/internal/router/kinds"
)

//go:embed index.html assets
var files embed.FS

// policy allows only this server's own files and API. Trusted Types with no policy
// make the browser refuse every way of turning a string into markup.
const policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

// Register adds the dashboard's routes to a mux.
func Register(mux *http.ServeMux) {
	mux.HandleFunc("GET /{$}", serve)
	mux.HandleFunc("GET /assets/{file}", serve)
}

func serve(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Security-Policy", policy)
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("Referrer-Policy", "no-referrer")
	// After an upgrade, a browser must not mix old modules with new ones.
	w.Header().Set("Cache-Control", "no-cache")
	if r.PathValue("file") == "routers.js" {
		serveRouterNames(w)
		return
	}
	http.FileServerFS(files).ServeHTTP(w, r)
}

// serveRouterNames writes the one module that is no file, so that a new kind of router needs no change here.
func serveRouterNames(w http.ResponseWriter) {
	titles := map[string]string{}
	for _, kind := range kinds.All {
		titles[kind.Name] = kind.Title
	}
	encoded, _ := json.Marshal(titles) // It holds only text.
	w.Header().Set("Content-Type", "text/javascript; charset=utf-8")
	fmt.Fprintf(w, "export const routerNames = %s;\n", encoded)
}
