package main

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/readyd/readyd/internal/base/text"
	"github.com/readyd/readyd/internal/judge/protocol"
	"github.com/readyd/readyd/internal/judge/stored"
	"github.com/readyd/readyd/internal/ui/render"
)

func newHistory(a *app) *cobra.Command {
	var filter protocol.HistoryFilter
	var since string
	var asJSON bool
	cmd := &cobra.Command{
		Use:     "history [ROLE]",
		GroupID: groupJudge,
		Short:   "Show past transitions and their causes",
		Long: `Show the last 1,000 rows of each role, oldest first, across restarts.
Breaks that repeat are folded into one row.`,
		Example:           "  readyd history web --limit 10\n  readyd history --since 2h --state failed,dipping",
		Args:              nameArgs(0, 1),
		ValidArgsFunction: a.completeRole,
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			filter.Role = strings.Join(args, "")
			if cmd.Flags().Changed("since") {
				filter.Since, err = parseSince(since)
			}
			if err = cmp.Or(err, checkHistoryFilter(filter)); err != nil {
				return err
			}
			var past []stored.Transition
			if err := a.control().GetLong(cmd.Context(), "/v1/history?"+filter.Query(), &past); err != nil {
				return agentError(err)
			}
			if filter.Role == "" {
				slices.SortStableFunc(past, func(x, y stored.Transition) int { return x.Time.Compare(y.Time) })
			}
			if filter.Limit > 0 {
				past = past[max(len(past)-filter.Limit, 0):]
			}
			if asJSON {
				return printJSON(cmd, past)
			}
			printHistory(render.New(cmd.OutOrStdout()), past)
			return nil
		},
	}
	cmd.Flags().StringVar(&since, "since", "", "only rows from `WHEN` on: 2h, or \"2026-01-31 14:00\"")
	deploymentFlag(cmd, &filter.Deployment, "only rows of this deployment")
	cmd.Flags().StringSliceVar(&filter.Verdicts, "state", nil, "only rows with one of these states or reasons (a `LIST`)")
	cmd.Flags().IntVarP(&filter.Limit, "limit", "n", 0, "only the last `N` rows")
	jsonFlag(cmd, &asJSON)
	return cmd
}

func parseSince(s string) (time.Time, error) {
	if d, err := text.ParseDuration(s); err == nil {
		return time.Now().Add(-d), nil
	}
	for _, layout := range []string{time.RFC3339, time.DateTime, "2006-01-02 15:04", time.DateOnly} {
		if t, err := time.ParseInLocation(layout, s, time.Local); err == nil {
			return t, nil
		}
	}
	return time.Time{}, fmt.Errorf(`--since is %q; give a duration such as 2h, or a time such as "2026-01-31 14:00"`, text.Cut(s, 80))
}

func checkHistoryFilter(filter protocol.HistoryFilter) error {
	known := strings.Fields("ready pending failed waiting settling trial dipping held agent_stopped removed never_ready regressed flapping")
	for _, word := range filter.Verdicts {
		if !slices.Contains(known, word) {
			return fmt.Errorf("unknown state %q; %s", text.Cut(word, 80), text.Suggest(word, known))
		}
	}
	if filter.Limit < 0 {
		return errors.New("--limit must be 1 or more")
	}
	return nil
}

// printHistory gives the causes a column only on a wide screen, or where there is no width.
func printHistory(out *render.Printer, past []stored.Transition) {
	const wide = 140
	rows := []render.Row{{Cells: []string{"TIME", "ROLE", "DEPLOYMENT", "VERDICT", "EVENT"}}}
	for _, t := range past {
		verdict, cause := render.Verdict(t.State, t.Reason), render.Safe(t.Cause)
		if t.Leaving {
			verdict += ", leaving"
		}
		if t.Repeats > 0 {
			cause = fmt.Sprintf("%d times in %s, last: %s", t.Repeats+1, text.Duration(t.Until.Sub(t.Time)), cmp.Or(cause, "-"))
		}
		cells := []string{t.Time.Local().Format(time.DateTime), t.Role, cmp.Or(t.Deployment, "-"), verdict, cmp.Or(t.Event, "-")}
		rows = append(rows, render.Row{Cells: cells, Note: cause})
	}
	if out.Width == 0 || out.Width >= wide {
		rows[0].Note = "CAUSE"
		for i, row := range rows {
			rows[i] = render.Row{Cells: append(row.Cells, cmp.Or(row.Note, "-"))}
		}
	}
	out.Table(rows)
}
