package probe

import (
	"regexp"
	"slices"
)

// versionShown is the memo of a deployment that was ready with its id on the page.
const versionShown = "version shown"

// versionCheck is expect_version: a check that the page names the deployment, for where
// nobody has said that ids are the page's versions. It binds once a good deployment has shown that they are.
type versionCheck struct {
	pattern *Pattern
	// named is the figure of a run that found the present id.
	named Figure
}

func readVersionCheck(k *Keys) *versionCheck {
	const key = "expect_version"
	k.Expands(key)
	source := k.String(key, "")
	if !k.Has(key) {
		return nil
	}
	v := &versionCheck{pattern: &Pattern{source: source}}
	switch {
	case !usesDeployment(source) || v.pattern.compile("ID") != nil || !standsAlone(source):
		k.Errorf(key, `%s must be a regexp with ${deployment} in it, as in '"version": "${deployment}"'`, key)
	case k.Has("max_time"):
		k.Errorf(key, "%s and max_time each keep a figure of the last good deployment; give them a probe each", key)
	case k.probe.negate:
		k.Errorf(key, "%s has no meaning under negate; remove it", key)
	}
	return v
}

// judge adds to r, which is a pass.
func (v *versionCheck) judge(r Result, body []byte, in Input) Result {
	if in.Deployment == "" {
		return r
	}
	if in.Deployment != v.pattern.deployment || v.named.Of == "" {
		if err := v.pattern.compile(in.Deployment); err != nil {
			return Unknown("%s is not a valid regexp with this deployment id", v.pattern.source)
		}
		v.named = Figure{Of: "a page with " + v.pattern.source + " for ids like " + formOf(in.Deployment), Value: 1}
	}
	switch {
	case v.pattern.Match(asText(body)):
		r.Figure = v.named
		if in.Span.Stage == Sliding {
			r.Memo = versionShown // so that a later upgrade by other means takes no pool out of service
		}
	case in.LastGood.Of != v.named.Of, in.Span.Memo == versionShown, slices.Contains(in.Accept, "restart"):
	default:
		return No("the body does not match %s, though it has named earlier deployments; if it is to stay as it was, deploy with --accept restart", v.pattern)
	}
	return r
}

// formOf returns what ids of one scheme share: "0.0.0" for 1.4.2.
func formOf(id string) string {
	if regexp.MustCompile(`^[0-9a-f]{7,}$`).MatchString(id) {
		return "a commit"
	}
	return regexp.MustCompile(`\d+`).ReplaceAllString(id, "0")
}
