//! Expands the attribute `#[checkpoint]`.

use proc_macro2::TokenStream;
use quote::quote;
use syn::{DeriveInput, Error, Generics, Ident, Meta, Result, parse_quote};

/// Returns the methods for the `Ports` impl and, unless the attribute says `custom`, an impl of `Persist`. For a generic
/// model it adds their bounds to `generics`.
pub fn expand_attribute(model: &DeriveInput, generics: &mut Generics) -> Result<(TokenStream, TokenStream)> {
    let Some(attribute) = model.attrs.iter().find(|attribute| attribute.path().is_ident("checkpoint")) else {
        return Ok(Default::default());
    };
    let module = quote!(::imminent::checkpoint);
    let is_custom = !matches!(attribute.meta, Meta::Path(_));
    if is_custom && !attribute.parse_args::<Ident>().is_ok_and(|argument| argument == "custom") {
        return Err(Error::new_spanned(attribute, "expected `#[checkpoint]` or `#[checkpoint(custom)]`"));
    }
    if !generics.params.is_empty() {
        let bound = if is_custom { quote!(#module::Persist) } else { quote!(::imminent::derive::WholeState) };
        generics.make_where_clause().predicates.push(parse_quote!(Self: #bound));
    }
    let accessors = quote! {
        fn as_persistent(&self) -> ::core::option::Option<&dyn #module::Persist> {
            ::core::option::Option::Some(self)
        }
        fn as_persistent_mut(&mut self) -> ::core::option::Option<&mut dyn #module::Persist> {
            ::core::option::Option::Some(self)
        }
    };
    let (name, format_name) = (&model.ident, model.ident.to_string());
    let (parameters, arguments, bounds) = generics.split_for_impl();
    let result = quote!(::core::result::Result<(), #module::StateError>);
    let persist_impl = quote! {
        #[automatically_derived]
        impl #parameters #module::Persist for #name #arguments #bounds {
            fn get_format(&self) -> #module::StateFormat {
                #module::StateFormat::new(#format_name, 1)
            }
            fn list_fixed_parameters(&self, parameters: &mut #module::FixedParameters) {
                parameters.add_fields(self);
            }
            fn save(&self, writer: #module::StateWriter<'_>) -> #result {
                writer.write(self)
            }
            fn restore(&mut self, reader: &mut #module::StateReader<'_>) -> #result {
                reader.read().map(|saved| *self = saved)
            }
        }
    };
    Ok((accessors, if is_custom { TokenStream::new() } else { persist_impl }))
}
