package upgrade

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tidegate/tidegate/internal/testenv"
)

func TestAnOldAPIRefusesTokensThatItWouldMisread(t *testing.T) {
	fromEachRelease(t, func(t *testing.T, old release) {
		i := newInstallation(t, old)
		admin := i.client(t, today)
		create := func(name string, flags ...string) string {
			return strings.TrimSpace(admin.must(append([]string{"tokens", "create", name, "--app", "shop"}, flags...)...))
		}
		answers := func(token, want string) {
			t.Helper()
			if _, err := get("http://"+i.apiAddress+"/v1/apps", token); !strings.Contains(fmt.Sprint(err), want) {
				t.Errorf("got %v, want %s", err, want)
			}
		}
		api := i.start(today, "api")
		limited, approver := create("limited", "--role", "deployer", "--env", "staging"), create("approver", "--role", "approver")
		expiring := create("expiring", "--role", "deployer", "--expires", "1h")
		testenv.Must(get("http://"+i.apiAddress+"/v1/apps", limited))
		testenv.Must(get("http://"+i.apiAddress+"/v1/apps", expiring))

		i.replace(api, old)
		testenv.Must(get("http://"+i.apiAddress+"/v1/apps", create("plain", "--role", "deployer")))
		answers(approver, "403")
		answers(expiring, "401")
		// The limited token still keeps the API shut when it is the only one.
		for _, name := range []string{"plain", "approver", "expiring", "ops"} {
			admin.must("tokens", "revoke", name)
		}
		answers(limited, "401")
	})
}
