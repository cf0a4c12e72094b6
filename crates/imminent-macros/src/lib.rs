//! `#[derive(Ports)]`. It is documented on the `Ports` trait of `imminent`.

mod ports;

/// Declares a model's ports from its `#[input(…)]` and `#[output(…)]` attributes. `#[checkpoint]` lets it be saved.
#[proc_macro_derive(Ports, attributes(input, output, checkpoint))]
pub fn derive_ports(model: proc_macro::TokenStream) -> proc_macro::TokenStream {
    let model = syn::parse_macro_input!(model as syn::DeriveInput);
    ports::expand_derive(&model).unwrap_or_else(syn::Error::into_compile_error).into()
}
