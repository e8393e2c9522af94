package cli

import (
	"regexp"
	"testing"
)

const jobCases = `id,task,expected
easy,go,"{""log"":[""first"",""left"",""right""]}"
hard,fail,"{""log"":[""first"",""left"",""right""]}"
`

func TestEvalComparesVariantsAndSetsTheExitCode(t *testing.T) {
	sh := newShell(t)
	sh.write("jobs.csv", jobCases)
	before := sh.run(ExitFailed, "eval", "jobs.csv", "-g", "job", "--name", "before")
	before.says("2 cases, 1 done, 1 failed, 0 paused", "0.500 over 2", "] 2/2, 1 failed").hides("\x1b")
	thread := regexp.MustCompile(`hard +(\S+)`).FindStringSubmatch(before.out)[1]
	sh.run(0, "threads", "show", thread).says("luck")

	sh.run(0, "eval", "jobs.csv", "-g", "job", "--name", "after", "--set", "fixed=true", "--baseline", "before", "--min", "1").
		says("+0.500 (-0.563 to +1.000), may be chance", "failed to done, exact 0 to 1")
	sh.run(0, "eval", "jobs.csv", "-g", "job", "--min", "0.9", "--min", "exact=0.5")
	sh.run(ExitFailed, "eval", "jobs.csv", "-g", "job", "--min", "0.6").says("exact is 0.5, below the minimum of 0.6").hides("Going on")

	sh.run(0, "eval", "compare", "after", "before", "--json").says(`"value": -0.5`)
	sh.run(0, "eval", "show", "before").says("hard")
	sh.run(0, "eval", "delete", "before")
	sh.run(0, "eval", "list").says("after", "exact 1.000").hides("before")
}

func TestEvalRefusesMistakesBeforeItRuns(t *testing.T) {
	sh := newShell(t)
	sh.write("jobs.csv", jobCases)
	sh.write("bad.csv", jobCases+"easy,again,\n")
	sh.run(ExitUsage, "eval", "bad.csv", "-g", "job").says("bad.csv", "line 4")
	sh.run(ExitUsage, "eval", "none.csv", "-g", "job").says("none.csv")
	sh.run(ExitUsage, "eval", "jobs.csv", "-g", "job", "--min", "90").says("from 0 to 1")
	sh.run(ExitUsage, "eval", "jobs.csv", "-g", "job", "--min", "tools=1").says(`no scorer "tools"`)
	sh.run(ExitUsage, "eval", "jobs.csv", "-g", "job", "--baseline", "lost").says("no such evaluation")
	sh.run(0, "threads", "list", "--json").prints("")

	sh.run(0, "eval", "jobs.csv", "-g", "job", "--name", "x", "--min", "0")
	sh.run(ExitUsage, "eval", "jobs.csv", "-g", "job", "--name", "x").says("--retry")
}
