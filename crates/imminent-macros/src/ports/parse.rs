//! Parses the port declarations in a model's attributes.

use syn::ext::IdentExt;
use syn::parse::{Parse, ParseStream};
use syn::punctuated::Punctuated;
use syn::{Attribute, Error, Expr, Ident, Result, Token, Type, bracketed, token};

/// The kernel stores a port's index in one byte.
const MAX_PORTS: usize = 256;

/// `name: Type`, or `name[size]: Type` for an array.
pub struct Port {
    pub field: Ident,
    pub size: Option<Expr>,
    pub message: Type,
}

impl Port {
    pub fn name(&self) -> String {
        self.field.unraw().to_string()
    }
}

impl Parse for Port {
    fn parse(input: ParseStream) -> Result<Self> {
        if input.peek(Token![in]) {
            return Err(input.error("`in` is a keyword: call the port `input`, or write `r#in`"));
        }
        let field = input.parse()?;
        let size = if input.peek(token::Bracket) {
            let size;
            bracketed!(size in input);
            Some(size.parse()?)
        } else {
            None
        };
        if input.parse::<Token![:]>().is_err() {
            return Err(Error::new_spanned(&field, format!("give the port a type: `{field}: Type`")));
        }
        Ok(Port { field, size, message: input.parse()? })
    }
}

/// Returns the ports of every attribute called `direction`, in source order.
pub fn parse_ports(attributes: &[Attribute], direction: &str) -> Result<Vec<Port>> {
    let mut ports = Vec::new();
    for attribute in attributes.iter().filter(|attribute| attribute.path().is_ident(direction)) {
        ports.extend(attribute.parse_args_with(Punctuated::<Port, Token![,]>::parse_terminated)?);
    }
    match ports.get(MAX_PORTS) {
        None => Ok(ports),
        Some(extra) => {
            let message = format!("a model has at most {MAX_PORTS} {direction}s: use a port array");
            Err(Error::new_spanned(&extra.field, message))
        }
    }
}

/// Rejects duplicate names. Inputs and outputs are fields of one struct, so they share a namespace.
pub fn reject_duplicates<'a>(ports: impl Iterator<Item = &'a Port>) -> Result<()> {
    let mut seen = std::collections::HashSet::new();
    for port in ports {
        if !seen.insert(port.name()) {
            return Err(Error::new_spanned(&port.field, format!("two ports are called `{}`", port.name())));
        }
    }
    Ok(())
}
