package integration

import (
	"testing"

	"github.com/tidegate/tidegate/internal/testenv"
)

func TestTheStartPageForPlatformTeamsWorksAsWritten(t *testing.T) {
	t.Parallel()
	followPage(t, "start-platform.md", "redis-server", "redis-cli", testenv.NATSProgram(t), "haproxy", "curl")
}
