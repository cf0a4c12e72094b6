//! Lists, and the expressions that read them at run time.

use std::fmt;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::{Arc, OnceLock};

use rand::RngExt;

use crate::bind::{Tree, TreeMetrics, Value};
use crate::{Binding, Environment, EvalError, Expr, Number, Prng, Symbol};

type Result<T> = std::result::Result<T, EvalError>;

/// A list of numbers and formulas, or of such lists. Cloning shares the items.
///
/// ```
/// use imminent_formula::{Binding, List, Prng, Syntax};
/// use rand::SeedableRng;
///
/// let sizes = List::new([4, 7].map(|size| Binding::Constant(size.into())))?;
/// let formula = Syntax::parse("size[k]")?.bind(&mut [("size", Binding::List(sizes)), ("k", Binding::Variable(0))])?;
/// assert_eq!(formula.evaluate(&[1.0], &mut Prng::seed_from_u64(1))?, 7.0);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone)]
pub struct List(Arc<Contents>);

struct Contents {
    items: Box<[Item]>,
    /// The number of indices that select a number.
    rank: usize,
    /// The metrics of the items. Constants have no size, since no walk visits them.
    metrics: TreeMetrics,
    has_formulas: bool,
    fingerprint: u64,
    /// The running totals of the items, once they have served as weights.
    cumulative: OnceLock<Result<Box<[f64]>>>,
}

#[derive(Clone)]
pub(crate) enum Item {
    Constant(Number, f64),
    Tree(Tree),
    List(List),
}

impl From<Value> for Item {
    fn from(value: Value) -> Item {
        match value {
            Value::Constant(number) => Item::Constant(number, number.to_f64()),
            Value::Tree(tree) => Item::Tree(tree),
        }
    }
}

impl List {
    /// Creates a list of constants, formulas or lists. Inner lists may differ in length.
    ///
    /// # Errors
    /// Fails if the items are not all nested equally deep, if one is another kind of binding, or beyond a size limit.
    pub fn new(items: impl IntoIterator<Item = Binding>) -> std::result::Result<List, String> {
        let convert = |binding| match binding {
            Binding::Constant(number) => Ok(Value::Constant(number).into()),
            Binding::Formula(formula) => Ok(formula.into_value().into()),
            Binding::List(list) => Ok(Item::List(list)),
            _ => Err("a list holds numbers, formulas or lists".to_owned()),
        };
        List::from_items(items.into_iter().map(convert).collect::<std::result::Result<_, _>>()?)
    }

    pub(crate) fn from_items(items: Box<[Item]>) -> std::result::Result<List, String> {
        let get_rank = |item: &Item| if let Item::List(list) = item { list.rank() } else { 0 };
        let inner_rank = items.first().map_or(0, get_rank);
        if items.iter().any(|item| get_rank(item) != inner_rank) {
            return Err("the items of a list must all be numbers, or all be lists of the same depth".into());
        }
        let (mut metrics, mut has_formulas, mut hasher) = (TreeMetrics::EMPTY, false, DefaultHasher::new());
        for item in &items {
            let (child, fingerprint) = match item {
                Item::Constant(_, value) => (TreeMetrics::EMPTY, Some(value.to_bits())),
                Item::Tree(Tree { expr: Expr::Constant(text), metrics }) => (*metrics, Some(text.to_bits())),
                Item::Tree(tree) => (tree.metrics, tree.hash_texts()),
                Item::List(list) => (list.0.metrics, Some(list.fingerprint())),
            };
            has_formulas |=
                matches!(item, Item::Tree(_)) || matches!(item, Item::List(list) if list.0.has_formulas);
            metrics.include(child);
            fingerprint.hash(&mut hasher);
        }
        metrics.validate()?;
        let (rank, fingerprint) = (inner_rank + 1, hasher.finish());
        Ok(List(Arc::new(Contents {
            items,
            rank,
            metrics,
            has_formulas,
            fingerprint,
            cumulative: OnceLock::new(),
        })))
    }

    /// Returns the number of indices that select a number: 1 for a list of numbers, and 2 for a table.
    pub fn rank(&self) -> usize {
        self.0.rank
    }

    /// Returns a hash of the list's shape and constants, which is valid within one process.
    pub fn fingerprint(&self) -> u64 {
        self.0.fingerprint
    }

    /// Returns the list's shape and all its constants as text, which is the same in every release.
    pub fn format_constants(&self) -> String {
        let format_item = |item: &Item| match item {
            Item::Constant(_, value) => format!("{value:e}"),
            Item::Tree(Tree { expr: Expr::Constant(text), .. }) => format!("{:x}", text.to_bits()),
            Item::Tree(_) => String::new(),
            Item::List(list) => list.format_constants(),
        };
        format!("[{}]", Vec::from_iter(self.items().iter().map(format_item)).join(","))
    }

    pub(crate) fn items(&self) -> &[Item] {
        &self.0.items
    }

    pub(crate) fn metrics(&self) -> TreeMetrics {
        self.0.metrics
    }

    /// Returns the item at `index`. The error calls the list `name`.
    #[inline]
    pub(crate) fn get_item(&self, name: &str, index: f64) -> Result<&Item> {
        let position = index as u32;
        self.items().get(position as usize).filter(|_| f64::from(position) == index).ok_or_else(|| {
            let (index, length) = (Number::from(index), self.items().len());
            EvalError::new(format!(
                "`{name}` has no element {index}; its length is {length}, and indices are integers from 0"
            ))
        })
    }

    /// Returns the running totals of the items, which must be valid weights.
    pub(crate) fn get_cumulative_weights(&self) -> Result<&[f64]> {
        let accumulate = || {
            let mut total = 0.0;
            let add = |item: &Item| match item {
                Item::Constant(_, weight @ 0.0..) => {
                    total += weight;
                    Some(total)
                }
                _ => None,
            };
            let totals: Option<Box<[f64]>> = self.items().iter().map(add).collect();
            totals.filter(|_| total > 0.0 && total.is_finite()).ok_or_else(|| {
                EvalError::new(
                    "the weights of `empirical` must be finite constants, not negative and not all 0",
                )
            })
        };
        self.0.cumulative.get_or_init(accumulate).as_deref().map_err(Clone::clone)
    }

    fn walk(&self, visit: &mut dyn FnMut(&Expr)) {
        for item in self.items().iter().take_while(|_| self.0.has_formulas) {
            match item {
                Item::Constant(..) => {}
                Item::Tree(tree) => visit(&tree.expr),
                Item::List(list) => list.walk(visit),
            }
        }
    }

    /// Writes items while `budget` lasts.
    fn write_items(&self, f: &mut fmt::Formatter<'_>, budget: &mut usize) -> fmt::Result {
        f.write_str("[")?;
        for (index, item) in self.items().iter().enumerate() {
            f.write_str(if index == 0 { "" } else { ", " })?;
            let Some(remaining) = budget.checked_sub(1) else {
                return write!(f, "… {} in all]", self.items().len());
            };
            *budget = remaining;
            match item {
                Item::Constant(number, _) => write!(f, "{number}"),
                Item::Tree(Tree { expr: Expr::Constant(value), .. })
                    if let Some(text) = Symbol::from_f64(*value) =>
                {
                    write!(f, "{text:?}")
                }
                Item::Tree(tree) => f.write_str(if tree.metrics.is_random { "random" } else { "variable" }),
                Item::List(list) => list.write_items(f, budget),
            }?;
        }
        f.write_str("]")
    }
}

/// Writes the first items of the list.
impl fmt::Display for List {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const MAX_SHOWN: usize = 40;
        self.write_items(f, &mut { MAX_SHOWN })
    }
}

impl fmt::Debug for List {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// A list, and indices into it that are evaluated at run time.
#[derive(Clone, Debug)]
pub(crate) struct ListPath {
    /// The text of the list, for error messages.
    pub name: Box<str>,
    pub list: List,
    pub indices: Vec<Expr>,
}

impl ListPath {
    /// Returns the innermost list that the indices select, and the number that they select in it, if they do.
    fn resolve<E: Environment + ?Sized>(
        &self,
        environment: &E,
        random: &mut Prng,
    ) -> Result<(&List, Option<&Item>)> {
        let mut list = &self.list;
        for index in &self.indices {
            match list.get_item(&self.name, index.evaluate_number(environment, random)?)? {
                Item::List(inner) => list = inner,
                item => return Ok((list, Some(item))),
            }
        }
        Ok((list, None))
    }
}

/// A read of a [`List`] at run time: an element, a length, or a sample of `empirical`.
#[derive(Debug)]
pub struct ListAccess {
    pub(crate) path: ListPath,
    pub(crate) operation: Operation,
}

#[derive(Debug)]
pub(crate) enum Operation {
    Element,
    Length,
    Sample { weights: Option<ListPath> },
}

impl ListAccess {
    #[inline(never)]
    pub(crate) fn evaluate<E: Environment + ?Sized>(
        &self,
        environment: &E,
        random: &mut Prng,
    ) -> Result<f64> {
        let (list, element) = self.path.resolve(environment, random)?;
        let item = match &self.operation {
            Operation::Length => return Ok(list.items().len() as f64),
            Operation::Element => element,
            Operation::Sample { weights } => {
                let weights = weights.as_ref().map(|path| path.resolve(environment, random)).transpose()?;
                let index = match validate_sample(list, weights.map(|(weights, _)| weights))? {
                    Some(totals) => {
                        let total = totals[totals.len() - 1];
                        let point = random.random::<f64>() * total;
                        totals.partition_point(|&cumulative| cumulative <= point && cumulative < total)
                    }
                    None => {
                        crate::distribution::sample_randint(0, list.items().len() as i64 - 1, random) as usize
                    }
                };
                list.items().get(index)
            }
        };
        match item {
            Some(Item::Constant(_, value)) => Ok(*value),
            Some(Item::Tree(tree)) => tree.expr.evaluate(environment, random),
            Some(Item::List(_)) | None => {
                unreachable!("binding checks the number of indices against the rank")
            }
        }
    }

    /// Visits the indices, and the items that are formulas.
    pub(crate) fn visit_children(&self, visit: &mut dyn FnMut(&Expr)) {
        let weights =
            if let Operation::Sample { weights } = &self.operation { weights.as_ref() } else { None };
        for path in [&self.path].into_iter().chain(weights) {
            path.indices.iter().for_each(&mut *visit);
            path.list.walk(visit);
        }
    }
}

/// Validates the arguments of `empirical`, and returns the running totals of the weights.
pub(crate) fn validate_sample<'a>(values: &List, weights: Option<&'a List>) -> Result<Option<&'a [f64]>> {
    let value_count = values.items().len();
    match weights.map(|weights| weights.items().len()) {
        _ if value_count == 0 => Err(EvalError::new("`empirical` needs at least one value")),
        Some(count) if count != value_count => {
            Err(EvalError::new(format!("`empirical` has {value_count} values, but {count} weights")))
        }
        _ => weights.map(List::get_cumulative_weights).transpose(),
    }
}
