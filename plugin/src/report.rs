//! What a command returns, and how it is printed.

use anyhow::Result;
use plegwatch_answers::terminal::{Page, print_json};
use serde::Serialize;

use crate::{cli::Options, outcome::Outcome};

pub trait Report: Serialize {
    fn describe(&self, page: &mut Page);

    fn outcome(&self) -> Outcome;

    fn print(&self, options: &Options) -> Result<Outcome>
    where
        Self: Sized,
    {
        if options.wants_json() {
            print_json(self)?;
        } else {
            let mut page = Page::for_stdout();
            self.describe(&mut page);
            page.print()?;
        }
        Ok(self.outcome())
    }
}
