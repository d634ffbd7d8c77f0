//! The flags that name a chart and its values.

use chary_tools::bundle::Input;
use chary_tools::chart::{ChartSource, EarlierValues};

use crate::Global;

#[derive(clap::Args)]
#[command(next_help_heading = "Chart options")]
pub(super) struct ChartFlags {
    /// A Helm chart: a folder, an archive, a URL or REPO/NAME. Rendered with the helm binary on the PATH
    #[arg(long, conflicts_with_all = ["files", "recursive", "kustomize"])]
    chart: Option<String>,
    /// The URL of the chart's repository
    #[arg(long, value_name = "URL", requires = "chart")]
    repo: Option<String>,
    /// The chart's version, or a range [default: the latest]
    #[arg(long, requires = "chart")]
    version: Option<String>,
    /// A file of values, a URL, or - for standard input [default: the last revision's values]
    #[arg(long, value_name = "FILE", value_delimiter = ',', requires = "chart")]
    values: Vec<String>,
    /// Set a chart value, as with Helm's --set
    #[arg(long, value_name = "KEY=VALUE", requires = "chart")]
    set: Vec<String>,
    /// Set a chart value as a string, as with Helm's --set-string
    #[arg(long, value_name = "KEY=VALUE", requires = "chart")]
    set_string: Vec<String>,
    /// Merge the given values into the last revision's values, and keep the defaults of that revision's chart
    #[arg(long, requires = "chart")]
    reuse_values: bool,
    /// Ignore the last revision's values
    #[arg(long, requires = "chart")]
    reset_values: bool,
    /// The release's name [default: the last revision's, else the Bundle's]
    #[arg(long, value_name = "NAME", requires = "chart")]
    release: Option<String>,
}

impl ChartFlags {
    /// `None` without `--chart`.
    pub fn input(self, global: &Global) -> anyhow::Result<Option<Input>> {
        let Self {
            chart,
            repo,
            version,
            values,
            set,
            set_string,
            reuse_values,
            reset_values,
            release,
        } = self;
        let Some(chart) = chart else { return Ok(None) };
        // Helm, too, ignores --reuse-values beside --reset-values.
        let earlier_values = match (reset_values, reuse_values) {
            (true, _) => EarlierValues::Reset,
            (false, true) => EarlierValues::Reuse,
            (false, false) => EarlierValues::UnlessGiven,
        };
        let environment = global.for_helm()?;
        let source = ChartSource {
            chart,
            repo,
            version,
            values,
            set,
            set_string,
            earlier_values,
            release,
            environment,
        };
        Ok(Some(Input::Chart(source.into())))
    }
}
