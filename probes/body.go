package probes

import (
	"bytes"
	"io"
)

// readBody reads an answer, and reports whether it contains a text. It returns the answer
// only if told to hold it, since hundreds of endpoints may each be sending a megabyte.
func readBody(body io.Reader, text string, hold bool) (whole []byte, contains bool, err error) {
	body = io.LimitReader(body, maxBody)
	if hold {
		whole, err = io.ReadAll(body)
		return whole, bytes.Contains(whole, []byte(text)), err
	}
	if text == "" {
		_, err = io.Copy(io.Discard, body)
		return nil, true, err
	}
	s := &search{text: []byte(text)}
	_, err = io.CopyBuffer(s, body, make([]byte, 2<<10))
	return nil, s.found, err
}

// search looks for a text in what is written to it.
type search struct {
	text, tail []byte
	found      bool
}

func (s *search) Write(data []byte) (int, error) {
	if !s.found {
		s.tail = append(s.tail[:copy(s.tail, s.tail[max(0, len(s.tail)-len(s.text)):])], data...)
		s.found = bytes.Contains(s.tail, s.text)
	}
	return len(data), nil
}
