//! `query`

use crate::harness::tables::picked;
use crate::harness::{Report, Sandbox, marked};

#[track_caller]
fn agrees(sandbox: &Sandbox, report: &Report, table: &str, fields: &str, sql: &str) {
    assert!(!report.rows(table).is_empty(), "{table}");
    assert_eq!(
        picked(&sandbox.sql_json(sql), fields),
        picked(report.rows(table), fields),
        "{table}"
    );
}

#[test]
fn the_tables_add_up_to_the_report() {
    let sandbox = Sandbox::with_mixed();
    let report = sandbox.report("t");
    agrees(
        &sandbox,
        &report,
        "functions",
        "name calls total_ns self_ns",
        "select name, sum(count) calls, sum(duration_ns * (1 - recursive)) total_ns, sum(self_ns) self_ns from calls group by name",
    );
    agrees(
        &sandbox,
        &report,
        "messages",
        "from to count bytes",
        r#"select rank "from", to_rank "to", count(*) count, sum(bytes) bytes from messages group by 1, 2"#,
    );
    agrees(
        &sandbox,
        &report,
        "waits",
        "kind rank site cause_rank cause_site count wait_ns",
        "select kind, rank, site, cause_rank, cause_site, count(*) count, sum(duration_ns) wait_ns from waits group by 1, 2, 3, 4, 5",
    );
    assert_eq!(
        sandbox.sql("select count(*), sum(weight) from samples"),
        [format!("{},{}", report.number("samples"), report.0["cpu"]["total_ns"])]
    );
    assert_eq!(sandbox.sql("select rank, count(*), max(value), median(value) from counters where name = 'residual' group by 1"), ["0,10,4.5,2.25", "1,10,4.5,2.25"]);
    assert_eq!(sandbox.sql("select depth, recursive, count(*) from calls where name = 'descend' and depth < 3 group by 1"), ["1,0,10", "2,1,10"]);
    let first = format!(
        "select bytes, arguments ->> 'tag', count(*) from calls where site like '%/{}'",
        marked("mixed.c", "first")
    );
    assert_eq!(sandbox.sql(&first), ["10,7,10"]);
    // The second of each pair is received first.
    let receivers = "select tag, m.bytes, c.name, count(*) from messages m
        left join calls c on c.rank = to_rank and c.end_ns = m.end_ns and c.module = 'mpi' group by 1, 2, 3";
    assert_eq!(sandbox.sql(receivers), ["7,10,MPI_Recv,10", "8,20,MPI_Wait,10", "9,5,,1"]);
}

#[test]
fn devices_work_adds_up_and_leads_to_its_launches() {
    let sandbox = Sandbox::with_device_work();
    let report = sandbox.report("t");
    agrees(
        &sandbox,
        &report,
        "kernels",
        "name launches total_ns max_ns site",
        "select name, count(*) launches, sum(duration_ns) total_ns, max(duration_ns) max_ns, site from kernels group by name",
    );
    agrees(
        &sandbox,
        &report,
        "transfers",
        "name site count bytes",
        "select name, site, count(*) count, sum(bytes) bytes from transfers group by 1, 2",
    );
    let launches = "select distinct c.name from (select * from kernels limit 20) k left join calls c on c.start_ns = k.launch_ns and c.thread = k.thread";
    assert_eq!(sandbox.sql(launches), ["clEnqueueNDRangeKernel"]);
}

/// A copy of the table, on which SQLite does all the work itself, is the judge.
#[test]
fn filters_and_groups_that_are_pushed_down_change_no_answer() {
    let sandbox = Sandbox::new();
    sandbox.build("layers.c", "-O1 -fno-optimize-sibling-calls");
    sandbox.record_with("-t pthread --function 'outer,inner'", "./layers");
    let [end, thread] = ["end_ns", "thread"]
        .map(|it| sandbox.sql(&format!("select max({it}) from calls"))[0].parse::<i64>().unwrap());
    let mut dice = fastrand::Rng::with_seed(1);
    let mut filter = || {
        let (sign, time) = (
            dice.choice(["<", "<=", ">", ">=", "="]).unwrap(),
            dice.i64(-end / 10..end + end / 10),
        );
        match dice.u8(..14) {
            0..=2 => format!("start_ns {sign} {time}"),
            3..=5 => format!("end_ns {sign} {time}.5"),
            6 => format!("start_ns between '{time}' and {}", time + end / 20),
            7 => format!("thread {sign} {thread}"),
            8 => format!("thread in ('{thread}', null)"),
            9 => format!("name {sign} 'outer'"),
            10 => "name in ('inner', 'pthread_mutex_lock')".into(),
            11 => dice
                .choice(["name like 'P%LOCK'", "name glob '*er'", "name = 'OUTER' collate nocase"])
                .unwrap()
                .into(),
            12 => format!("(name = 'inner' or thread = {thread})"),
            _ => "rank is null".into(),
        }
    };
    let queries = Vec::from_iter((0..60).map(|at| {
        let (keys, sums) = (["name", "thread, module", "depth, site"][at % 3], ["total(self_ns), total(recursive)", "total(duration_ns), max(outcome)"][at % 2]);
        let order = if at % 4 == 0 { "desc" } else { "" };
        format!("select * from (select {at}, {}, count(*), {sums} from TABLE where {} and {} group by {keys} order by {keys} {order})", keys.split(',').next().unwrap(), filter(), filter())
    }));
    let all = queries.join(" union all ");
    let (pushed, plain) = (sandbox.sql(&all.replace("TABLE", "calls")), sandbox.sql(&format!(
        "with copy as materialized (select name, module, site, rank, thread, depth, start_ns, end_ns, self_ns, duration_ns, recursive, outcome from calls) {}",
        all.replace("TABLE", "copy"))));
    assert_eq!(pushed, plain);
    assert!(pushed.len() > 40, "{pushed:?}");
    let plan = sandbox.sql("explain query plan select name, count(*) from calls where rank = 1 and start_ns > 5 and name like 'a%' group by name").concat();
    assert!(
        ["rank =", "start_ns >", "name like", "name asc"].iter().all(|it| plan.contains(it))
            && !plan.contains("B-TREE"),
        "{plan}"
    );
}

#[test]
fn it_only_reads_and_says_what_is_wrong() {
    let sandbox = Sandbox::with("layers.c");
    sandbox.ok("hetscope record -o t -- ./layers");
    for (sql, text) in [
        ("attach 'other.db' as other", "can only be read"),
        ("vacuum into 'other.db'", "can only be read"),
        ("create temp table a as select 1", "can only be read"),
        ("delete from calls", "can only be read"),
        ("pragma temp_store_directory = '.'", "can only be read"),
        ("select load_extension('x')", "not authorized"),
        ("select * from call", "the tables are calls, messages"),
        ("select \\\"nme\\\" from calls", "calls has process, host"),
        ("selec 1", "syntax error"),
        ("select zeroblob(1e8)", "64 MiB"),
        ("select percentile(1, 101)", "from 0 to 100"),
        ("select count(*) from (select 1 as a) right join calls on a = depth", "materialized"),
        (" ", "there is no SQL"),
    ] {
        sandbox.run(&format!("hetscope query t \"{sql}\"")).says(2, &["error:", text]);
    }
    assert!(!sandbox.path("other.db").exists());
    sandbox.run("head -c 2000000 /dev/zero | tr '\\0' 1 | hetscope query t").says(2, &["1 MiB"]);
    sandbox.run("hetscope query absent 'select 1'").says(2, &["absent"]);
    sandbox.ok("hetscope query 'with recursive n(i) as (select 1 union all select i + 1 from n) select * from n' | head -1");
}

#[test]
fn results_keep_their_kinds_and_text_stays_text() {
    let sandbox = Sandbox::new();
    sandbox.ok("hetscope record -o t -- true");
    let sql = r#"select -1 as "=a", 0.5 as b, null as b, ' @x,' || char(27) as d, x'0aff' as e"#;
    let run = |flags: &str| {
        sandbox.ok(&format!("hetscope query {} {flags}", shlex::try_quote(sql).unwrap())).stdout
    };
    assert_eq!(run("--csv"), "'=a,b,b,d,e\n-1,0.5,,\"' @x,\x1b\",0AFF\n");
    assert_eq!(
        run("--json"),
        "[\n  {\"=a\": -1, \"b\": 0.5, \"b:1\": null, \"d\": \" @x,\\u001b\", \"e\": \"0AFF\"}\n]\n"
    );
    assert!(
        run("").starts_with("=a    b  b  d")
            && run("").ends_with("e\n-1  0.5      @x,\u{fffd}  0AFF\n")
    );
    assert_eq!(
        sandbox.sql(
            "select stddev(value), percentile(value, 25), sqrt(-1) from json_each('[1, 3, 5]')"
        ),
        ["2.0,2.0,"]
    );
    let saved = r"printf -- '-- mine\r\nSELECT 1\r\n  AS One;\r\n' | iconv -t utf-16 | hetscope query t --csv";
    assert_eq!(sandbox.ok(saved).stdout, "One\n1\n");
}

#[test]
fn the_prompt_outlives_mistakes_and_keeps_a_history() {
    let sandbox = Sandbox::new();
    sandbox.ok("hetscope record -o t -- true");
    let typed = sandbox.ok(r"printf 'nonsense;\nselect 6 *\n7 as answer;\n.schema\n.quit\n' | TERM=dumb script -qec 'hetscope query t' /dev/null").stdout;
    assert!(["syntax error", "42", "to_rank"].iter().all(|it| typed.contains(it)), "{typed}");
    sandbox.ok("grep -q answer .local/state/hetscope/query-history");
}

#[test]
fn the_manual_has_every_column() {
    let sandbox = Sandbox::new();
    sandbox.ok("hetscope record -o t -- true");
    for table in hetscope_tables::TABLES {
        let header = sandbox
            .ok(&format!("hetscope query 'select * from {} limit 0' --csv", table.name))
            .stdout;
        for name in header.trim().split(',').chain([table.name]) {
            assert!(include_str!("../../docs/sql.md").contains(&format!("`{name}`")), "{name}");
        }
    }
}

#[test]
fn an_events_samples_weigh_its_exact_count() {
    let sandbox = Sandbox::with("layers.c");
    let (_, report) = sandbox.record_with("-e page-faults", "./layers");
    let threads = report.cpu("threads");
    let sums = sandbox.sql_json(
        "select thread, sum(weight) n from samples where event = 'page-faults' group by 1",
    );
    assert!(!sums.is_empty());
    for sum in sums {
        assert_eq!(
            sum["n"],
            threads.iter().find(|it| it["thread"] == sum["thread"]).unwrap()["counts"]["page-faults"]
        );
    }
    assert_eq!(sandbox.ok("hetscope query $'-- why\\nselect 1 a' --csv").stdout, "a\n1\n");
    sandbox.run("hetscope query t --jsn").says(2, &["no option --jsn"]);
}
