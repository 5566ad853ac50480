package model

import "testing"

func TestAnEditStandsUnlessAJobHasLeftThingsJustSo(t *testing.T) {
	for name, c := range map[string]struct {
		work Work
		// found has the marks of drift checks. The last job left "old", and one in flight then leaves "new".
		found []string
		want  bool
	}{
		"a check that read the want before the last report": {found: []string{"old"}},
		"an edit after the last job":                        {found: []string{"new"}, want: true},
		"objects that cannot be read":                       {found: []string{""}, want: true},
		"a job since then has failed":                       {work: Work{RetryAt: Ticket{Attempt: 1}.IssuedAt()}, found: []string{"old"}, want: true},
		"the job in flight sees the same":                   {work: Work{Attempt: 1}, found: []string{"new", "new"}},
		"the job in flight has missed it":                   {work: Work{Attempt: 1}, found: []string{"newer"}, want: true},
		"one of two edits is not what it sees":              {work: Work{Attempt: 1}, found: []string{"newer", "new"}, want: true},
	} {
		f := Followed{Report: FollowReport{Mark: "old"}, Work: c.work}
		for _, mark := range c.found {
			f.NoteEdit(mark)
		}
		if c.work.Attempt != 0 {
			f.Report.Mark = "new"
			f.ForgetAnsweredEdit()
		}
		if f.Edited != c.want {
			t.Errorf("%s: edited is %v", name, f.Edited)
		}
	}
}
