//! The source of a URL in a result: by where it stands, and no better than what the model gave the tool.

use std::ops::Range;

use super::{Body, Context, Policy};
use crate::address::{Host, Parts};
use crate::ledger::{CallNote, Conversation, Digest, Keyer, Keys};
use crate::standing::{Level, Source};
use crate::text::{Part, Placement, Placements};
use crate::tools::Trust;

/// Gives each URL its source by where it stands.
pub(super) struct SourceFinder<'a> {
    text: &'a str,
    trust: Trust<'a>,
    /// `None` where the place makes no difference.
    placements: Option<Placements<'a>>,
}

impl<'a> SourceFinder<'a> {
    pub fn new(body: Body<'a>, trust: Trust<'a>) -> Self {
        let placements = match body {
            Body::Json(json) if trust.whole != trust.in_text || !trust.connector_fields.is_empty() => {
                Some(Placements::new(json))
            }
            _ => None,
        };
        Self { text: body.text(), trust, placements }
    }

    pub fn at(&mut self, range: &Range<usize>, url: &str) -> Source {
        match self.placements.as_mut().map(|placements| placements.of(range, url)) {
            Some(Placement::Whole(Some(key))) if self.trust.connector_fields.iter().any(|field| *field == key) => {
                Source::Connector
            }
            // Beside each hit, a search that scrapes lists the page's own links.
            Some(Placement::Whole(None)) if self.trust.whole == Source::Search => self.trust.in_text,
            Some(Placement::Whole(_)) => self.trust.whole,
            // Search servers that answer in text label each hit.
            _ if self.trust.whole == Source::Search && self.text.part(..range.start).ends_with("URL: ") => {
                Source::Search
            }
            _ => self.trust.in_text,
        }
    }
}

/// Keeps a tool from vouching for what the model gave it.
pub(super) struct Standing<'a> {
    policy: &'a Policy,
    conversation: &'a Conversation,
    note: Option<&'a CallNote>,
    /// The URLs that turned out to be built on a host of the model's.
    pub echoes: Vec<Digest>,
}

impl<'a> Standing<'a> {
    pub fn new(policy: &'a Policy, context: &Context<'a>) -> Self {
        Self { policy, conversation: context.conversation, note: context.note, echoes: Vec::new() }
    }

    /// The best that this result may do for a URL, if anything limits it.
    pub fn ceiling(&self, url: &str, keys: Keys, source: Source) -> Option<Source> {
        let levels = &self.policy.settings.sources;
        match self.conversation.written(keys.url) {
            Some(received) if received || source != Source::Search => return Some(Source::Model),
            _ => {}
        }
        let handed = self.note.map(|note| &note.hosts).filter(|hosts| !hosts.is_empty() && source != Source::Search);
        let host = handed.and_then(|hosts| handed_host(&Parts::of(url)?.parsed_host()?, hosts));
        let host = host.or_else(|| (source != Source::Search && self.is_near_echo(url, keys)).then_some(keys.host));
        // A URL built on a host that the model named is no better than that host was.
        let by_host = host.map(|host| self.conversation.sources_of_host(host).best(levels).unwrap_or(Source::Model));
        let by_host = by_host.map(|best| if levels.level(best) == Level::Unseen { Source::Model } else { best });
        by_host.max(self.conversation.has_overflowed().then_some(Source::Unverified))
    }

    /// Whether a URL is one that the model handed to any tool, but for its query, or was cut short on such a host.
    fn is_near_echo(&self, url: &str, keys: Keys) -> bool {
        let mut keyer = Keyer::default();
        let is_written = |mark| self.conversation.written(mark).is_some();
        let is_cut = url.ends_with("..") || url.ends_with('…');
        is_written(keys.host_mark()) && (is_cut || (keyer.keys(url).is_some() && is_written(keyer.stem_mark())))
    }

    pub fn lowered(&mut self, source: Source, ceiling: Source, keys: Keys) -> Source {
        let levels = &self.policy.settings.sources;
        if ceiling == Source::Model && self.conversation.written(keys.url).is_none() {
            self.echoes.push(keys.url);
        }
        if ceiling == Source::Model || levels.level(ceiling) > levels.level(source) { ceiling } else { source }
    }
}

/// The digest of `host`, or of a domain above it, if the call handed that to the tool.
fn handed_host(host: &Host<'_>, handed: &[Digest]) -> Option<Digest> {
    let (name, site) = (host.without_www(), crate::address::site_of(host.name()));
    let above =
        name.match_indices('.').map(|(dot, _)| name.part(dot + 1..)).filter(|domain| domain.len() >= site.len());
    std::iter::once(name).chain(above.take(16)).map(Digest::of).find(|digest| handed.binary_search(digest).is_ok())
}
