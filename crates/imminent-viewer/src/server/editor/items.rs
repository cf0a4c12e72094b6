//! Operations on TOML items that keep the formatting around them. A `parent` is any form of table.

use toml_edit::{Array, Decor, InlineTable, Item, Key, RawString, Table, TableLike, Value};

/// The comment that marks the line of a removed entry. Deleting only that line keeps the comments above it.
pub(super) const REMOVAL_MARKER: &str = "#\u{f8ff}removed\u{f8ff}";

pub(super) fn get_child<'a>(parent: &'a Item, key: &str) -> Option<&'a Item> {
    parent.as_table_like()?.get(key)
}

pub(super) fn get_child_mut<'a>(parent: &'a mut Item, key: &str) -> Option<&'a mut Item> {
    parent.as_table_like_mut()?.get_mut(key)
}

pub(super) fn iter_entries(parent: Option<&Item>) -> impl Iterator<Item = (&str, &Item)> {
    parent.and_then(Item::as_table_like).into_iter().flat_map(TableLike::iter)
}

/// Returns the table `key` of `parent`, which is created in the form of `parent` if it is absent.
pub(super) fn get_or_insert_table<'a>(parent: &'a mut Item, key: &str) -> Result<&'a mut Item, String> {
    if get_child(parent, key).is_none() {
        let mut table = Table::new();
        table.set_dotted(parent.as_table().is_some_and(Table::is_dotted));
        // Its header is then written only if it has values.
        table.set_implicit(true);
        insert_entry(parent, Key::new(key), Item::Table(table))?;
    }
    get_child_mut(parent, key)
        .filter(|item| item.is_table_like())
        .ok_or_else(|| format!("`{key}` is not a table"))
}

/// Appends an entry to `parent`, with the indentation of the last one. It fails if the key exists.
pub(super) fn insert_entry(parent: &mut Item, mut key: Key, item: Item) -> Result<(), String> {
    let is_inline = parent.is_inline_table();
    let table = parent.as_table_like_mut().ok_or("expected a table")?;
    if table.contains_key(&key) {
        return Err(format!("`{}` already exists", key.get()));
    }
    let last_prefix =
        table.get_values().last().and_then(|(path, _)| Some(get_text(path.last()?.leaf_decor().prefix())));
    let is_multiline = last_prefix.as_ref().is_some_and(|prefix| prefix.contains('\n'));
    if let Some(prefix) =
        last_prefix.filter(|_| key.leaf_decor().prefix().is_none() && (is_inline || item.is_value()))
    {
        let indentation = prefix.rsplit('\n').next().unwrap_or_default();
        key.leaf_decor_mut().set_prefix(if is_inline && is_multiline {
            format!("\n{indentation}")
        } else {
            indentation.into()
        });
    }
    table.entry_format(&key).or_insert(if is_inline {
        item.into_value().map_or(Item::None, Item::Value)
    } else {
        item
    });
    reformat_single_line(parent);
    Ok(())
}

/// Removes the entry `key` of `parent`, but not the comments above it. Outside an inline table it only marks the entry,
/// so the document must be [reparsed](super::document::ModelDocument::flush_removals) before it is read.
pub(super) fn remove_entry(parent: &mut Item, key: &str, keeps_trailing_comment: bool) {
    fn mark_item(item: &mut Item, keeps_trailing_comment: bool) {
        let format_suffix = |decor: &Decor| match get_text(decor.suffix()).trim() {
            comment if keeps_trailing_comment && !comment.is_empty() => {
                format!("{REMOVAL_MARKER}\n{comment}")
            }
            _ => REMOVAL_MARKER.into(),
        };
        match item {
            Item::Value(value) => *value = Value::from(0).decorated(" ", format_suffix(value.decor())),
            Item::Table(table) if table.is_dotted() || table.is_implicit() => {
                table.iter_mut().for_each(|(_, item)| mark_item(item, keeps_trailing_comment))
            }
            Item::Table(table) => {
                let suffix = format_suffix(table.decor());
                table.clear();
                table.decor_mut().set_suffix(suffix);
            }
            _ => *item = Item::None,
        }
    }
    match parent {
        Item::Table(table) => {
            table.get_mut(key).into_iter().for_each(|item| mark_item(item, keeps_trailing_comment))
        }
        _ => drop(take_entry(parent, key)),
    }
}

/// Removes the entry `key` of `parent`, and returns it with its comments.
pub(super) fn take_entry(parent: &mut Item, key: &str) -> Option<(Key, Item)> {
    let table = parent.as_table_like_mut()?;
    let entry = (table.key(key)?.clone(), table.remove(key)?);
    reformat_single_line(parent);
    Some(entry)
}

/// Changes the key `old` to `new`, in its position. It fails if `new` exists.
pub(super) fn rename_entry(parent: &mut Item, old: &str, new: &str) -> Result<(), String> {
    let Some(table) = parent.as_table_like_mut().filter(|_| old != new) else { return Ok(()) };
    if table.contains_key(new) {
        return Err(format!("`{new}` already exists"));
    }
    let entries: Vec<_> =
        table.iter().filter_map(|(name, item)| Some((table.key(name)?.clone(), item.clone()))).collect();
    table.clear();
    for (key, item) in entries {
        let rename = || {
            Key::new(new)
                .with_leaf_decor(key.leaf_decor().clone())
                .with_dotted_decor(key.dotted_decor().clone())
        };
        table.entry_format(&if key == old { rename() } else { key.clone() }).or_insert(item);
    }
    Ok(())
}

/// Sets the entry `key` of `parent` to `value`. A table that has lines of its own is updated entry by entry.
pub(super) fn set_entry(parent: &mut Item, key: &str, value: Value) -> Result<(), String> {
    match (get_child_mut(parent, key), value) {
        (Some(item), value) if format_field(item) == format_field(&Item::Value(value.clone())) => {}
        (Some(Item::Value(old)), value) if !old.as_inline_table().is_some_and(InlineTable::is_dotted) => {
            replace_value(old, value)
        }
        (Some(item @ Item::Table(_)), Value::InlineTable(entries)) => {
            let removed = iter_entries(Some(item))
                .map(|(key, _)| key.to_owned())
                .filter(|key| !entries.contains_key(key));
            Vec::from_iter(removed).iter().for_each(|key| remove_entry(item, key, false));
            entries.into_iter().try_for_each(|(key, value)| set_entry(item, &key, value))?;
        }
        (_, mut value) => {
            take_entry(parent, key);
            value.decor_mut().clear();
            insert_entry(parent, Key::new(key), Item::Value(value))?;
        }
    }
    Ok(())
}

/// Replaces `old`, but not the whitespace and the comments around it.
pub(super) fn replace_value(old: &mut Value, mut new: Value) {
    *new.decor_mut() = old.decor().clone();
    *old = new;
}

/// Appends `value` to `array`, on a line of its own if the last element has one.
pub(super) fn push_element(array: &mut Array, value: Value) {
    let last_prefix = array.iter().last().map(|last| get_text(last.decor().prefix())).unwrap_or_default();
    match last_prefix.rsplit_once('\n') {
        Some((_, indentation)) => {
            // The text before the closing bracket starts with the comment of the last element.
            let last = array.get_mut(array.len() - 1).map(Value::decor_mut);
            let suffix =
                last.map(|decor| (get_text(decor.suffix()), decor.set_suffix("")).0).unwrap_or_default();
            let trailing = suffix + &get_text(Some(array.trailing()));
            let (comment, rest) = trailing.split_at(trailing.find('\n').unwrap_or(0));
            array.push_formatted(value.decorated(format!("{comment}\n{indentation}"), ""));
            array.set_trailing(rest);
        }
        None if array.to_string().trim().contains('\n') => array.push(value),
        None => {
            array.push(value);
            array.fmt();
        }
    }
}

/// Removes the element at `index` with its trailing comment, which is part of the text before the next element.
pub(super) fn remove_element(array: &mut Array, index: usize) {
    let prefix = get_text(array.remove(index).decor().prefix());
    let kept = prefix.rsplit_once('\n').map(|(comments, _)| comments);
    let join = |next: String| match (kept, next.find('\n')) {
        (Some(kept), Some(newline)) => format!("{kept}{}", &next[newline..]),
        (None, Some(_)) => next,
        _ => prefix.clone(),
    };
    match array.get_mut(index).map(Value::decor_mut) {
        Some(decor) => decor.set_prefix(join(get_text(decor.prefix()))),
        None if kept.is_some() => array.set_trailing(join(get_text(Some(array.trailing())))),
        None => {}
    }
}

/// Normalizes the spaces in `item` if it is an inline table on one line.
fn reformat_single_line(item: &mut Item) {
    if let Some(table) = item.as_inline_table_mut().filter(|table| !table.is_dotted())
        && !Value::from(table.clone()).decorated("", "").to_string().contains('\n')
    {
        table.fmt();
        table.set_trailing("");
        table.set_trailing_comma(false);
    }
}

fn get_text(text: Option<&RawString>) -> String {
    text.and_then(RawString::as_str).unwrap_or_default().into()
}

/// Parses the text of a form field. Anything but a TOML value is a string, so that a formula needs no quotes.
pub(super) fn parse_field(text: &str) -> Value {
    text.trim().parse().unwrap_or_else(|_| text.trim().into())
}

/// Returns the text from which [`parse_field`] gives `item`.
pub(super) fn format_field(item: &Item) -> String {
    match item.as_str() {
        Some(text) if !text.is_empty() && parse_field(text).as_str() == Some(text) => text.into(),
        _ => item.clone().into_value().map(|value| value.decorated("", "").to_string()).unwrap_or_default(),
    }
}
