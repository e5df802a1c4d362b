package compare

import (
	"path"
	"slices"
	"strings"
)

// renewal is how a tree of processes came to run new code.
type renewal uint8

const (
	untouched renewal = iota
	reloaded
	restarted
)

// renewalOf compares a tree with those of an earlier moment, of which it may be one.
func renewalOf(tree Tree, earlier []Tree) (renewal, Tree) {
	i := slices.IndexFunc(earlier, func(t Tree) bool { return t.Root == tree.Root })
	if i < 0 {
		return restarted, Tree{}
	}
	was := earlier[i]
	stayed := 0
	for _, worker := range tree.Workers {
		if slices.Contains(was.Workers, worker) {
			stayed++
		}
	}
	switch {
	case tree.Image != was.Image && tree.Image != "" && was.Image != "":
		return restarted, was
	// A server that forks for each connection always has some new children.
	case len(was.Workers) > 0 && stayed < len(tree.Workers) && 2*stayed <= len(was.Workers):
		return reloaded, was
	}
	return untouched, was
}

// Lingers reports whether processes of an earlier moment still run beside their successors.
func Lingers(trees, earlier []Tree) bool {
	var old, fresh bool
	for _, tree := range trees {
		how, was := renewalOf(tree, earlier)
		fresh = fresh || how != untouched
		old = old || how == untouched || slices.ContainsFunc(tree.Workers, func(id string) bool { return slices.Contains(was.Workers, id) })
	}
	return old && fresh
}

func judgeRestart(t *Trial) Row {
	if len(t.After.Programs) == 0 {
		return gravest()
	}
	most, ran := untouched, false
	var stale string
	for i := range t.After.Programs {
		after := &t.After.Programs[i]
		atStart := t.AtStart.Program(after.Name)
		ran = ran || len(atStart.Trees) > 0
		for _, tree := range after.Trees {
			how, _ := renewalOf(tree, atStart.Trees)
			most = max(most, how)
		}
		if stale == "" {
			stale = t.staleness(after)
		}
	}
	if !ran {
		return Row{}.notSeen(noEarlierRelease)
	}
	row := figures("", [...]string{"not restarted", "reloaded", "restarted"}[most])
	id := t.After.Deployment
	isNew := t.AtStart.Deployment != "" && id != t.AtStart.Deployment && id != t.Before.Deployment
	switch {
	case !t.lasted(patience):
	case stale != "":
		return row.worse("%s", stale)
	case most == untouched && isNew:
		return row.worse("the deployment is new, but no process or worker is")
	}
	return row
}

// staleness says how a program still runs code that the change has replaced, or returns "".
func (t *Trial) staleness(after *Program) string {
	atStart, good := t.AtStart.Program(after.Name), t.Before.Program(after.Name)
	renewed := 0
	for _, tree := range after.Trees {
		if how, _ := renewalOf(tree, atStart.Trees); how != untouched {
			renewed++
		}
	}
	for _, tree := range after.Trees {
		how, was := renewalOf(tree, atStart.Trees)
		sinceGood, _ := renewalOf(tree, good.Trees)
		switch {
		case how != untouched:
			if leftBehind(tree, after.Links) {
				return after.Name + " was restarted, but runs in the old release's folder"
			}
		case renewed >= len(atStart.Trees): // it has a successor, and only finishes its work
		case t.After.Deployment == t.AtStart.Deployment:
		case t.After.Deployment == t.Before.Deployment && sinceGood == untouched: // the way back, to what it never left
		case leftBehind(tree, after.Links):
			return after.Name + " was not restarted, and still runs in the old release's folder"
		case tree.Code != was.Code && tree.Code != "" && was.Code != "":
			return after.Name + " was not restarted, and its code has changed"
		}
	}
	return ""
}

// leftBehind reports whether a tree runs beside the folder that its link leads to, and not in it.
func leftBehind(tree Tree, links map[string]string) bool {
	within := func(top string) bool {
		return slices.ContainsFunc(tree.Folders, func(folder string) bool { return strings.HasPrefix(folder+"/", top+"/") })
	}
	beside := false
	for _, target := range links {
		if within(target) {
			return false
		}
		beside = beside || within(path.Dir(target))
	}
	return beside
}
