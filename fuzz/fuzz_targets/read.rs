use precast_plan::{Execution, ExecutionKey, Query, ReportedPlan, Schema, Status};

/// Reads plan text, and does with its blocks what the advisor does.
pub fn read(plan: &str) {
    let execution = Execution {
        key: ExecutionKey::default(),
        root_execution_id: None,
        encloses_others: false,
        listed_rows: None,
        caller: Default::default(),
        spark_version: None,
        description: String::new(),
        start_ms: 0,
        duration_ms: None,
        status: Status::Succeeded,
        task_ms: 0.0,
        cpu_ms: None,
        stages: Vec::new(),
        plan: ReportedPlan::Physical { text: format!("== Physical Plan ==\n{plan}"), operators: Vec::new() },
    };
    for site in Query::of_execution(&execution, &Schema::default()).iter().flat_map(Query::sites) {
        _ = (site.block.to_sql(), site.block.gap(), precast_plan::Matcher::new(&site.block).answer(&site.block));
    }
}
