//! The results, judged against their targets and laid out in Markdown.

use super::tool::Tool;

/// One figure, of which less is better.
pub struct Row {
    measure: String,
    unit: &'static str,
    ours: f64,
    peers: Vec<(Tool, f64)>,
    /// Each in words, and whether it is met.
    targets: Vec<(String, bool)>,
}

impl Row {
    /// Takes `figure` for hetscope and for each peer.
    pub fn new(
        measure: &str,
        unit: &'static str,
        peers: &[Tool],
        figure: impl Fn(Tool) -> anyhow::Result<f64>,
    ) -> anyhow::Result<Row> {
        let peers = peers.iter().map(|&peer| Ok((peer, figure(peer)?)));
        let peers = peers.collect::<anyhow::Result<_>>()?;
        Ok(Row { peers, ..Row::alone(measure, unit, figure(Tool::Ours)?) })
    }

    pub fn alone(measure: &str, unit: &'static str, ours: f64) -> Row {
        Row { measure: measure.into(), unit, ours, peers: Vec::new(), targets: Vec::new() }
    }

    pub fn at_most(mut self, limit: f64) -> Row {
        self.targets.push((format!("at most {limit}{}", self.suffix()), self.ours <= limit));
        self
    }

    /// The peer must be one of the row's.
    pub fn times_less(mut self, factor: f64, peer: Tool) -> Row {
        let theirs = self.peers.iter().find(|(tool, _)| *tool == peer).map_or(f64::NAN, |p| p.1);
        let ratio = theirs / self.ours;
        let words = format!("{factor}× less than {} (is {ratio:.1}×)", peer.name());
        self.targets.push((words, ratio >= factor));
        self
    }

    fn suffix(&self) -> String {
        if ["×", "%"].contains(&self.unit) { self.unit.into() } else { format!(" {}", self.unit) }
    }

    /// To three significant digits.
    fn show(&self, value: f64) -> String {
        let decimals = [99.95, 9.995, 0.9995].iter().filter(|&&edge| value.abs() < edge).count();
        format!("{value:.decimals$}{}", self.suffix())
    }

    fn cells(&self) -> [String; 5] {
        let peers =
            self.peers.iter().map(|&(peer, value)| format!("{} {}", peer.name(), self.show(value)));
        let targets = self.targets.iter().map(|(words, _)| words.as_str());
        let verdicts =
            self.targets.iter().map(|&(_, is_met)| if is_met { "met" } else { "**missed**" });
        [
            self.measure.clone(),
            self.show(self.ours),
            Vec::from_iter(peers).join(", "),
            Vec::from_iter(targets).join(", "),
            Vec::from_iter(verdicts).join(", "),
        ]
    }
}

pub fn markdown(rows: &[Row]) -> String {
    let lines = rows.iter().map(|row| format!("| {} |\n", row.cells().join(" | ")));
    let head =
        "| measure | hetscope | peers | target | result |\n| --- | ---: | --- | --- | --- |\n";
    head.to_owned() + &String::from_iter(lines)
}
