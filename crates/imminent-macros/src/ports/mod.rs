//! Generates the four port structs of a model, and the `Ports` impl that constructs them.

mod checkpoint;
mod parse;

use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use syn::{DeriveInput, Generics, Result, parse_quote};

use parse::Port;

/// The role of a port in one of the generated structs.
#[derive(Clone, Copy)]
enum Role {
    Bag,
    Sender,
    Source,
    Target,
}

impl Role {
    /// Returns the type of the port's field, and the name of the factory method that creates its value.
    fn get_field_type(self, port: &Port) -> (TokenStream, syn::Ident) {
        let (name, lifetime) = match self {
            Role::Bag => ("Bag", Some(quote!('step,))),
            Role::Sender => ("Sender", Some(quote!('step,))),
            Role::Source => ("Source", None),
            Role::Target => ("Target", None),
        };
        let plural = if port.size.is_some() { "s" } else { "" };
        let (ty, message) = (format_ident!("{name}{plural}"), &port.message);
        (quote!(::imminent::#ty<#lifetime #message>), format_ident!("{}{plural}", name.to_lowercase()))
    }
}

/// The inputs or the outputs of a model, with their role.
type Side<'a> = (&'a [Port], Role);

/// A generated struct with a field for each port.
struct PortStruct {
    definition: TokenStream,
    ty: TokenStream,
    /// An expression that constructs the struct from a variable called `factory`.
    value: TokenStream,
}

fn generate_struct(model: &DeriveInput, suffix: &str, generics: &Generics, sides: &[Side]) -> PortStruct {
    let DeriveInput { vis, ident, .. } = model;
    let name = format_ident!("{ident}{suffix}");
    let model_arguments = model.generics.split_for_impl().1;
    let (parameters, arguments, bounds) = generics.split_for_impl();
    let lifetimes = generics.lifetimes().map(|parameter| &parameter.lifetime);

    let (mut fields, mut values) = (Vec::new(), Vec::new());
    for &(ports, role) in sides {
        for (position, port) in ports.iter().enumerate() {
            let (field, (ty, constructor)) = (&port.field, role.get_field_type(port));
            fields.push(quote!(pub #field: #ty));
            values.push(quote!(#field: factory.#constructor(#position)));
        }
    }
    let copy = matches!(sides[0].1, Role::Source | Role::Target).then(|| {
        quote! {
            impl #parameters ::core::marker::Copy for #name #arguments #bounds {}
            impl #parameters ::core::clone::Clone for #name #arguments #bounds {
                fn clone(&self) -> Self { *self }
            }
        }
    });
    PortStruct {
        definition: quote! {
            #[allow(missing_docs, missing_debug_implementations, dead_code, private_interfaces)]
            #vis struct #name #parameters #bounds {
                #(#fields,)*
                __model: ::core::marker::PhantomData<(#(&#lifetimes (),)* fn() -> #ident #model_arguments,)>,
            }
            #copy
        },
        ty: quote!(#name #arguments),
        value: quote!(#name { #(#values,)* __model: ::core::marker::PhantomData }),
    }
}

fn generate_declarations(ports: &[Port]) -> TokenStream {
    let each = ports.iter().map(|port| {
        let (name, message, is_array) = (port.name(), &port.message, port.size.is_some());
        quote!(::imminent::derive::Declaration::new::<#message>(#name, #is_array))
    });
    quote!(&[#(#each),*])
}

pub fn expand_derive(model: &DeriveInput) -> Result<TokenStream> {
    let inputs = parse::parse_ports(&model.attrs, "input")?;
    let outputs = parse::parse_ports(&model.attrs, "output")?;
    let all = || inputs.iter().chain(&outputs);
    parse::reject_duplicates(all())?;

    let owned = &model.generics;
    let mut borrowed = owned.clone();
    borrowed.params.insert(0, parse_quote!('step));
    let structs = [
        generate_struct(model, "Inputs", &borrowed, &[(&inputs, Role::Bag)]),
        generate_struct(model, "Outputs", &borrowed, &[(&outputs, Role::Sender)]),
        generate_struct(model, "Handles", owned, &[(&inputs, Role::Target), (&outputs, Role::Source)]),
        generate_struct(model, "OwnPorts", owned, &[(&inputs, Role::Source), (&outputs, Role::Target)]),
    ];
    let definitions = structs.iter().map(|it| &it.definition);
    let [bags_type, senders_type, external_type, internal_type] = structs.each_ref().map(|it| &it.ty);
    let [bags, senders, external, internal] = structs.each_ref().map(|it| &it.value);

    let mut bounded = owned.clone();
    if !owned.params.is_empty() {
        let predicates = &mut bounded.make_where_clause().predicates;
        predicates.push(parse_quote!(Self: 'static));
        for Port { message, .. } in all() {
            predicates.push(parse_quote!(#message: ::imminent::Payload));
        }
    }
    let (accessors, persist_impl) = checkpoint::expand_attribute(model, &mut bounded)?;
    let (parameters, arguments, bounds) = bounded.split_for_impl();
    let name = &model.ident;
    let sizes = all().filter_map(|port| port.size.as_ref());
    let (inputs, outputs) = (generate_declarations(&inputs), generate_declarations(&outputs));

    Ok(quote! {
        const _: () = {
            #(#definitions)*
            #persist_impl

            #[automatically_derived]
            #[allow(unused_variables)]
            impl #parameters ::imminent::Ports for #name #arguments #bounds {
                type Bags<'step> = #bags_type;
                type Senders<'step> = #senders_type;
                type Outside = #external_type;
                type Inside = #internal_type;

                const INPUTS: &'static [::imminent::derive::Declaration] = #inputs;
                const OUTPUTS: &'static [::imminent::derive::Declaration] = #outputs;

                #accessors
                fn array_sizes(&self, sizes: &mut ::std::vec::Vec<::imminent::dynamic::Elements>) {
                    #(sizes.push(::imminent::derive::ArraySize::elements(&(#sizes)));)*
                }
                #[inline(always)]
                fn bags(factory: ::imminent::derive::BagFactory<'_>) -> Self::Bags<'_> { #bags }
                #[inline(always)]
                fn senders(factory: ::imminent::derive::SenderFactory<'_>) -> Self::Senders<'_> { #senders }
                #[inline]
                fn outside(factory: ::imminent::dynamic::ChildId) -> Self::Outside { #external }
                #[inline]
                fn inside(factory: ::imminent::dynamic::ChildId) -> Self::Inside { #internal }
            }
        };
    })
}
