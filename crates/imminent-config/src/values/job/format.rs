//! The serialized forms of a job. Checkpoints and recordings store them, so they can only be extended.

use std::cell::Cell;
use std::collections::BTreeMap;

use imminent::{GrantId, Time};
use serde::de::Error as _;
use serde::ser::SerializeStruct;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::visit::VisitStamp;
use super::{Attribute, Job, JobId};
use crate::input::JsonFloat;
use crate::values::{Remainder, Scalar};

/// A text format omits the remainder and the extension, and the receipts and the members if there are none.
#[derive(Deserialize)]
#[serde(rename = "Job")]
struct SerializedJob {
    id: JobId,
    created: Time,
    #[serde(default)]
    attributes: BTreeMap<String, AttributeValue>,
    #[serde(default)]
    receipts: Vec<GrantId>,
    #[serde(default)]
    remainder: Remainder,
    #[serde(default)]
    members: Nested,
    #[serde(default)]
    extension: Option<Extension<Nested>>,
}

/// The members of a batch. Reading them limits the recursion, which a binary format does not.
#[derive(Default)]
struct Nested(Vec<Job>);

impl<'de> Deserialize<'de> for Nested {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Nested, D::Error> {
        thread_local!(static DEPTH: Cell<usize> = const { Cell::new(0) });
        let depth = DEPTH.get();
        // The parts of a joined job add one level.
        if depth > Job::MAX_BATCH_DEPTH + 1 {
            return Err(D::Error::custom("batches are nested too deeply"));
        }
        DEPTH.set(depth + 1);
        let members = Vec::deserialize(deserializer);
        DEPTH.set(depth);
        members.map(Nested)
    }
}

/// What a binary format adds to the fields of earlier releases. It is absent if all of it is empty.
#[derive(Serialize, Deserialize)]
struct Extension<Parts> {
    texts: Vec<(String, String)>,
    stamp: VisitStamp,
    parts: Option<Parts>,
}

/// The value of an attribute. A binary format has only numbers here, and texts in the [`Extension`].
struct AttributeValue(Scalar);

/// The texts that stand for numbers in a text format. An attribute that is such a text is written as `{"text": …}`.
const NON_FINITE_NUMBERS: [&str; 3] = ["inf", "-inf", "NaN"];

impl Serialize for AttributeValue {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.0.as_text() {
            Some(text) if NON_FINITE_NUMBERS.contains(&text) => serializer.collect_map([("text", text)]),
            Some(text) => serializer.serialize_str(text),
            None => JsonFloat(self.0.to_formula_value()).serialize(serializer),
        }
    }
}

impl<'de> Deserialize<'de> for AttributeValue {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<AttributeValue, D::Error> {
        #[derive(Deserialize)]
        #[serde(untagged, expecting = "a number or text")]
        enum Written {
            Number(f64),
            Text(String),
            Escaped { text: String },
        }
        let written = match deserializer.is_human_readable() {
            true => Written::deserialize(deserializer)?,
            false => Written::Number(f64::deserialize(deserializer)?),
        };
        let value = match written {
            Written::Number(number) => Ok(number.into()),
            Written::Text(text) if NON_FINITE_NUMBERS.contains(&&*text) => {
                Ok(text.parse().unwrap_or(f64::NAN).into())
            }
            Written::Text(text) | Written::Escaped { text } => Scalar::try_from_text(&text),
        };
        value.map(AttributeValue).map_err(D::Error::custom)
    }
}

struct AttributeMap<'a>(&'a [(Attribute, Scalar)]);

impl Serialize for AttributeMap<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer
            .collect_map(self.0.iter().map(|&(attribute, value)| (attribute.name(), AttributeValue(value))))
    }
}

impl Serialize for Job {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let is_binary = !serializer.is_human_readable();
        let [has_receipts, has_members] =
            [self.receipts().len(), self.members().len()].map(|it| is_binary || it > 0);
        let field_count =
            3 + usize::from(has_receipts) + 2 * usize::from(is_binary) + usize::from(has_members);
        let mut fields = serializer.serialize_struct("Job", field_count)?;
        fields.serialize_field("id", &self.id)?;
        fields.serialize_field("created", &self.created)?;
        let mut attributes = self.list_attributes();
        let texts = attributes.extract_if(.., |(_, value)| is_binary && value.as_number().is_none());
        let texts =
            Vec::from_iter(texts.map(|(attribute, text)| (attribute.name().into(), text.to_string())));
        fields.serialize_field("attributes", &AttributeMap(&attributes))?;
        if has_receipts {
            fields.serialize_field("receipts", self.receipts())?;
        }
        if is_binary {
            fields.serialize_field("remainder", &self.remainder)?;
        }
        if has_members {
            fields.serialize_field("members", self.members())?;
        }
        if is_binary {
            let (stamp, parts) = (self.get_stamp(), self.get_parts());
            let is_used = !texts.is_empty() || stamp != VisitStamp::default();
            fields.serialize_field("extension", &is_used.then_some(Extension { texts, stamp, parts }))?;
        }
        fields.end()
    }
}

impl<'de> Deserialize<'de> for Job {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Job, D::Error> {
        let SerializedJob {
            id,
            created,
            attributes,
            receipts,
            remainder,
            members: Nested(members),
            extension,
        } = SerializedJob::deserialize(deserializer)?;
        let mut job = Job::new(id, created).with_remainder(remainder);
        for (name, value) in attributes {
            job.set_scalar(Attribute::try_new(&name).map_err(D::Error::custom)?, value.0);
        }
        if let Some(Extension { texts, stamp, parts }) = extension {
            for (name, text) in texts {
                let entry =
                    Attribute::try_new(&name).and_then(|name| Ok((name, Scalar::try_from_text(&text)?)));
                let (attribute, text) = entry.map_err(D::Error::custom)?;
                job.set_scalar(attribute, text);
            }
            job.details.get_or_create().stamp = stamp;
            if let Some(Nested(parts)) = parts {
                job.details.get_or_create().get_shared_mut().parts = Some(parts.into());
            }
        }
        if !receipts.is_empty() {
            *job.receipts_mut() = receipts;
        }
        if !members.is_empty() {
            job.set_members(members).map_err(D::Error::custom)?;
        }
        Ok(job)
    }
}
