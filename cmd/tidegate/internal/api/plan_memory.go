package api

import (
	"bytes"
	"errors"
	"fmt"
	"sync/atomic"
)

const (
	// maxPlanMemory is about how many bytes the plans that a process is making may hold together.
	maxPlanMemory = 128 << 20
	// A plan within smallPlan is not refused for what others hold.
	smallPlan = 4 << 20
	// perValue is what a key or a value takes while its file is being read.
	perValue = 256
)

var (
	errPlanTooLarge = fmt.Errorf("the documents, their apps' records and what they expand to take over %d MiB", maxPlanMemory>>20)
	errPlansBusy    = errors.New("other plans hold the memory that it needs")
)

// planMemory is one plan's part in what all hold.
type planMemory struct {
	all *atomic.Int64
	own int64
}

func (m *planMemory) charge(size int) error {
	m.own += int64(size)
	switch all := m.all.Add(int64(size)); {
	case m.own > maxPlanMemory:
		return errPlanTooLarge
	case all > maxPlanMemory && m.own > smallPlan:
		return errPlansBusy
	}
	return nil
}

func (m *planMemory) release() { m.all.Add(-m.own) }

// readingCost estimates what parsing a file takes. In YAML and JSON alike, a separator comes with nearly every key and value.
func readingCost(file []byte) int {
	values := 0
	for _, separator := range []string{",", ": ", `":`, "\n"} {
		values += bytes.Count(file, []byte(separator))
	}
	return 4*len(file) + perValue*values
}
