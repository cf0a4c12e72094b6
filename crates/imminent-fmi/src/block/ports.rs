//! The variables of an FMU that are ports, and the names of those ports.

use std::collections::HashSet;
use std::ops::Range;
use std::sync::Arc;

use crate::description::{NumberType, Variable};
use crate::native::Instance;

/// The maximum number of inputs, and of outputs, with each element of an array counted.
pub const MAX_PORTS: usize = 1_000_000;

/// The inputs or the outputs of a block. A scalar variable has one port, and an array has one for each element.
#[derive(Default)]
pub struct PortTable {
    pub variables: Vec<PortVariable>,
    pub names: Arc<[String]>,
}

pub struct PortVariable {
    pub reference: u32,
    pub number_type: NumberType,
    pub is_continuous: bool,
    pub is_array: bool,
    pub ports: Range<usize>,
}

impl PortTable {
    /// Creates the ports of `variables`, each of which comes with its type and its number of elements.
    pub fn new(variables: &[(&Variable, NumberType, usize)]) -> Result<PortTable, String> {
        let port_count = variables.iter().fold(0_usize, |sum, &(_, _, count)| sum.saturating_add(count));
        if port_count > MAX_PORTS {
            return Err(format!("it has {port_count} inputs or outputs, and the limit is {MAX_PORTS}"));
        }
        // A variable whose name needs no conversion keeps it.
        let mut used: HashSet<_> = variables.iter().map(|(variable, ..)| variable.name.clone()).collect();
        let (mut table, mut names) = (PortTable::default(), Vec::new());
        for (position, &(variable, number_type, count)) in variables.iter().enumerate() {
            let mut name = convert_name(&variable.name);
            while name != variable.name && !used.insert(name.clone()) {
                name = format!("{name}_{position}");
            }
            let (is_array, ports) = (!variable.dimensions.is_empty(), names.len()..names.len() + count);
            names.extend(
                (0..count).map(|index| if is_array { format!("{name}[{index}]") } else { name.clone() }),
            );
            let Variable { reference, is_continuous, .. } = *variable;
            table.variables.push(PortVariable { reference, number_type, is_continuous, is_array, ports });
        }
        Ok(PortTable { names: names.into(), ..table })
    }

    pub fn get_variable(&self, port: usize) -> &PortVariable {
        &self.variables[self.variables.partition_point(|variable| variable.ports.end <= port)]
    }

    /// Returns the value of each port.
    pub fn read_values(&self, instance: &Instance) -> Result<Vec<f64>, String> {
        let mut values = vec![0.0; self.names.len()];
        for PortVariable { reference, number_type, ports, .. } in &self.variables {
            instance.get_numbers(*number_type, *reference, &mut values[ports.clone()])?;
        }
        Ok(values)
    }

    /// Sets the ports in `changes`, which is sorted by port. The other elements of an array keep their values.
    pub fn write_values(&self, instance: &Instance, changes: &[(usize, f64)]) -> Result<(), String> {
        for group in changes.chunk_by(|a, b| self.get_variable(a.0).ports.contains(&b.0)) {
            let PortVariable { reference, number_type, ports, .. } = self.get_variable(group[0].0);
            let mut values = vec![0.0; ports.len()];
            if group.len() < ports.len() {
                instance.get_numbers(*number_type, *reference, &mut values)?;
            }
            group.iter().for_each(|&(port, value)| values[port - ports.start] = value);
            instance.set_numbers(*number_type, *reference, &values)?;
        }
        Ok(())
    }
}

/// Replaces the punctuation in a name such as `der(tank.level)`, which a coupling could not refer to.
fn convert_name(name: &str) -> String {
    let words = name.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|word| !word.is_empty());
    Some(Vec::from_iter(words).join("_")).filter(|name| !name.is_empty()).unwrap_or_else(|| "variable".into())
}
