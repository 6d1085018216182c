//! The one cleaning point: which URLs in a result are hidden, and what standing each URL gets.

use std::ops::Range;

use foldhash::HashMap;

use super::Policy;
use super::provenance::{SourceFinder, Standing};
use crate::address::{Parts, SecretUrl, resolve};
use crate::credentials;
use crate::json::{Json, MAX_DEPTH};
use crate::ledger::{
    CallNote, Conversation, Digest, Fact, Keyer, Keys, MOST_PER_MESSAGE, Sighting, Sightings, Spelling,
};
use crate::reference::{PLACEHOLDER, Reference};
use crate::scrub::Scrubber;
use crate::standing::Source;
use crate::text::{Link, Part, Placements, Spliced, Splices, bare_links, in_shares, links_within, www_links};
use crate::tools::Trust;

/// Something that a server sent.
#[derive(Clone, Copy)]
pub enum Body<'a> {
    /// JSON, in which a URL can be a whole value.
    Json(Json<'a>),
    /// Plain text.
    Text(&'a str),
}

impl<'a> Body<'a> {
    /// Its bytes.
    pub fn text(self) -> &'a str {
        match self {
            Self::Json(json) => json.text(),
            Self::Text(text) => text,
        }
    }
}

/// A URL that must not reach the model.
pub struct Hidden {
    /// The working URL.
    pub url: SecretUrl,
    /// The detection rule.
    pub rule: &'static str,
    /// Its source; after [`Reading::facts`], its standing.
    pub source: Source,
    /// What replaces it, once that is known.
    pub reference: Option<Reference>,
    /// The keys of its other readings.
    readings: Vec<Digest>,
}

/// The URLs in one result.
pub struct Reading<'a> {
    policy: &'a Policy,
    body: Body<'a>,
    visible: Sightings,
    /// Each distinct hidden URL, up to as many as one user may hold.
    pub hidden: Vec<Hidden>,
    /// Where URLs are hidden, and which; `None` past that limit.
    occurrences: Vec<(Range<usize>, Option<usize>)>,
    /// Credentials in URLs that the settings leave visible.
    vouched: Vec<Digest>,
    /// Where each URL is in `hidden`.
    indices: HashMap<String, usize>,
    keyer: Keyer,
    room: usize,
    /// Where the last URL ends.
    end: usize,
    /// Whether any link starts with `www.`. Most results have none, which their shares find out side by side.
    has_www: bool,
}

impl<'a> Reading<'a> {
    /// Finds the URLs in `body`, outside the `spared` ranges. With `hides` off, none is hidden.
    pub fn new(policy: &'a Policy, body: Body<'a>, trust: Trust<'_>, hides: bool, spared: &[Range<usize>]) -> Self {
        let read = |range| Self::of_share(policy, body, range, trust, hides, spared);
        let shares = in_shares(body.text(), read);
        // A URL that runs over a cut may hold what the next share took for another.
        let is_clean_cut = shares.iter().all(|(range, share)| share.end <= range.end);
        let joined = is_clean_cut.then(|| shares.into_iter().map(|(_, share)| share).reduce(Self::followed_by));
        let mut reading = joined.flatten().unwrap_or_else(|| read(0..body.text().len()));
        reading.see_partial_links(trust);
        reading
    }

    fn of_share(
        policy: &'a Policy,
        body: Body<'a>,
        range: Range<usize>,
        trust: Trust<'_>,
        hides: bool,
        spared: &[Range<usize>],
    ) -> Self {
        let mut reading = Self {
            policy,
            body,
            visible: Sightings::default(),
            hidden: Vec::new(),
            occurrences: Vec::new(),
            vouched: Vec::new(),
            indices: HashMap::default(),
            keyer: Keyer::default(),
            room: MOST_PER_MESSAGE,
            end: 0,
            has_www: www_links(body.text().part(range.clone())).next().is_some(),
        };
        let (mut sources, detector) = (SourceFinder::new(body, trust), policy.detector());
        for link in links_within(body.text(), range, &detector) {
            reading.end = link.range.end;
            if spared.iter().any(|range| range.contains(&link.range.start)) {
                continue;
            }
            let source = sources.at(&link.range, link.url());
            match &link.finding {
                Some(finding) if hides => reading.hide(&link, finding.rule, source),
                finding => {
                    if finding.is_some() {
                        reading.vouched.extend(credentials::carried_by(link.url(), &detector).iter().map(Digest::of));
                    }
                    reading.see(link.url(), source, true);
                    link.other_readings().into_iter().for_each(|url| reading.see(url, source, false));
                    if let Some((url, range)) = link.spaced_reading().filter(|_| reading.room > 0) {
                        reading.see(url, sources.at(&range, url), false);
                    }
                }
            }
        }
        reading
    }

    fn followed_by(mut self, next: Self) -> Self {
        let mut known_as = Vec::with_capacity(next.hidden.len());
        for hidden in next.hidden {
            let (url, source) = (hidden.url.clone(), hidden.source);
            known_as.push(self.index_of(url.reveal(), source, |_| hidden));
        }
        self.occurrences
            .extend(next.occurrences.into_iter().map(|(range, index)| (range, index.and_then(|at| known_as[at]))));
        let fits = |sighting: &Sighting<'_>| {
            self.room = self.room.saturating_sub(Sighting::weight(sighting.url));
            self.room > 0
        };
        self.visible.extend(next.visible.iter().take_while(fits));
        self.vouched.extend(next.vouched);
        self.has_www |= next.has_www;
        self
    }

    fn hide(&mut self, link: &Link<'_>, rule: &'static str, source: Source) {
        let index = self.index_of(link.url(), source, |keyer| {
            let readings = link.other_readings().into_iter().filter_map(|url| Some(keyer.keys(url)?.0.url)).collect();
            Hidden { url: SecretUrl::new(link.url()), rule, source, reference: None, readings }
        });
        self.occurrences.push((link.range.clone(), index));
    }

    /// The place of a URL in `hidden`, to which it is added if there is room.
    fn index_of(&mut self, url: &str, source: Source, new: impl FnOnce(&mut Keyer) -> Hidden) -> Option<usize> {
        let (settings, count) = (&self.policy.settings, self.hidden.len());
        if let Some(&index) = self.indices.get(url) {
            let known = &mut self.hidden[index].source;
            *known = std::cmp::min_by_key(*known, source, |&source| settings.sources.rank(source));
            return Some(index);
        }
        (count < settings.references.max_per_user as usize).then(|| {
            self.indices.insert(url.to_owned(), count);
            self.hidden.push(new(&mut self.keyer));
            count
        })
    }

    fn see(&mut self, url: &str, source: Source, counts: bool) {
        self.room = self.room.saturating_sub(Sighting::weight(url));
        if self.room > 0
            && let Some((keys, _)) = self.keyer.keys(url)
        {
            self.visible.push(Sighting { url, keys, source, counts });
        }
    }

    /// Links without a scheme, and a browser snapshot's relative ones.
    fn see_partial_links(&mut self, trust: Trust<'_>) {
        let text = self.body.text();
        let mut sources = SourceFinder::new(self.body, trust);
        let bare: Vec<_> = match trust.in_text {
            Source::Search => bare_links(text).filter(|bare| bare.is_link()).take(10_000).collect(),
            _ if self.has_www => www_links(text).take(10_000).collect(),
            _ => Vec::new(),
        };
        for link in bare.iter().filter(|link| !text.part(..link.range.start).ends_with(['=', 'F'])) {
            let source = sources.at(&link.range, text.part(link.range.clone()));
            link.readings().iter().enumerate().for_each(|(index, url)| self.see(url, source, index == 0));
        }
        match self.body {
            _ if !trust.relative_links => {}
            Body::Text(snapshot) => self.see_relative_links(snapshot),
            Body::Json(json) => {
                json.walk(MAX_DEPTH, |_, value| self.see_relative_links(&value.string().unwrap_or_default()))
            }
        }
    }

    fn see_relative_links(&mut self, snapshot: &str) {
        let mut page = "";
        for line in snapshot.lines().map(|line| line.trim_start_matches([' ', '-'])) {
            page = line.strip_prefix("Page URL: ").unwrap_or(page);
            let relative = line
                .strip_prefix("/url: ")
                .filter(|href| Parts::of(href).is_none() && page.len() <= super::LONGEST_URL);
            if let Some(url) = relative.and_then(|href| resolve(page, href.trim_matches('"'))) {
                self.see(&url, Source::Page, true);
            }
        }
    }

    /// Leaves the visible URLs out of the record, since the model may not see them.
    pub fn forget_visible(&mut self) {
        self.visible = Sightings::default();
    }

    /// Gives up the URLs to hide, since the result cannot be changed.
    pub fn take_hidden(&mut self) -> Vec<Hidden> {
        self.occurrences.clear();
        std::mem::take(&mut self.hidden)
    }

    /// Settles each URL's standing against the conversation, and says what to record. Call it once.
    /// `note` is what was kept of the call that this result answers.
    pub fn facts(&mut self, tool: &str, conversation: &Conversation, note: Option<&CallNote>) -> Vec<Fact> {
        let mut standing = Standing { policy: self.policy, conversation, note, echoes: Vec::new() };
        let mut sightings = std::mem::take(&mut self.visible);
        // If any reading of a link is an echo, all are: a tool may add a full stop to what it repeats.
        sightings.revise_links(|readings| {
            let worst = readings.iter().filter_map(|one| standing.ceiling(one.url, one.keys, one.source)).max();
            if let Some(ceiling) = worst {
                readings.iter_mut().for_each(|one| one.source = standing.lowered(one.source, ceiling, one.keys));
            }
        });
        sightings.retain(|one| {
            one.source != Source::Model && !conversation.holds_sighting(one.keys.url, one.url, one.source)
        });
        for hidden in &mut self.hidden {
            let Some((keys, _)) = self.keyer.keys(hidden.url.reveal()) else { continue };
            let readings = hidden.readings.iter().map(|&url| Keys { url, ..keys }).chain([keys]);
            if let Some(ceiling) =
                readings.filter_map(|keys| standing.ceiling(hidden.url.reveal(), keys, hidden.source)).max()
            {
                hidden.source = standing.lowered(hidden.source, ceiling, keys);
            }
            let stand_in = Sighting::stand_in(hidden.url.reveal());
            if hidden.source != Source::Model && !conversation.holds_sighting(keys.url, &stand_in, hidden.source) {
                sightings.push(Sighting { url: &stand_in, keys, source: hidden.source, counts: true });
            }
            let levels = &self.policy.settings.sources;
            let earlier = conversation.sources_of_exactly(keys.url, hidden.url.reveal()).best(levels);
            hidden.source =
                earlier.filter(|&earlier| levels.rank(earlier) < levels.rank(hidden.source)).unwrap_or(hidden.source);
        }
        let mut facts =
            Vec::from_iter((!sightings.is_empty()).then(|| Fact::Seen { tool: tool.to_owned(), sightings }));
        facts.extend((!standing.echoes.is_empty()).then_some(Fact::Handed(standing.echoes)));
        self.vouched.retain(|&credential| !conversation.holds_credential(credential));
        facts.extend((!self.vouched.is_empty()).then(|| Fact::Held(self.vouched.clone())));
        for &place in note.filter(|_| !self.occurrences.is_empty()).iter().flat_map(|note| &note.places) {
            let spellings = self.spellings(conversation.read_from(place));
            facts.extend((spellings != conversation.read_from(place)).then_some(Fact::Read { place, spellings }));
        }
        facts
    }

    /// How each hidden URL was spelled, after those that an earlier, perhaps partial, read found.
    fn spellings(&mut self, earlier: &[Spelling]) -> Vec<Spelling> {
        let Body::Json(json) = self.body else { return earlier.to_vec() };
        let mut placements = Placements::new(json);
        let mut spelling = |(range, index): &(Range<usize>, Option<usize>)| {
            let hidden = &self.hidden[(*index)?];
            let (spelled, nested) = (json.text().part(range.clone()).to_owned(), placements.is_nested(range.start));
            Some(Spelling {
                reference: hidden.reference?,
                spelled,
                nested,
                key: self.keyer.keys(hidden.url.reveal())?.0.url,
            })
        };
        let mut now: Vec<Spelling> = self.occurrences.iter().filter_map(&mut spelling).collect();
        // MCP results often give the same document twice, as text and as structured content.
        if now[..now.len() / 2] == now[now.len() / 2..] {
            now.truncate(now.len() / 2);
        }
        let again: foldhash::HashSet<_> = now.iter().map(|spelling| spelling.reference).collect();
        now.extend(earlier.iter().filter(|old| !again.contains(&old.reference)).cloned());
        let mut room = Spelling::MOST_PER_MESSAGE;
        now.retain(|spelling| {
            room = room.saturating_sub(Sighting::weight(&spelling.spelled));
            room > 0
        });
        now
    }

    /// The cleaned text. A hidden URL without a reference becomes a placeholder.
    pub fn finish<'t>(self, text: &'t str, scrubber: Option<&mut Scrubber>, spared: &[Range<usize>]) -> Spliced<'t> {
        let mut splices = Splices::default();
        if let Some(scrubber) = scrubber {
            let mut skipped: Vec<_> = self.occurrences.iter().map(|(range, _)| range).chain(spared).cloned().collect();
            skipped.sort_by_key(|range| range.start);
            scrubber.scrub(text, &skipped, &mut splices);
        }
        for (range, index) in self.occurrences {
            let reference = index.and_then(|index| self.hidden[index].reference);
            splices.push(range, reference.map_or(PLACEHOLDER.to_owned(), |reference| reference.to_string()));
        }
        splices.over(text)
    }
}
