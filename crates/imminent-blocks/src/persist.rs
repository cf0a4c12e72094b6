//! Implements `Persist` for a block whose saved state is some of its fields.

/// The names under `fields` and `sources` are stored data: to rename such a field, write the impl out.
///
/// `fixed` lists the parameters that cannot change in a restored run. `fields` are saved as they are, and `sources`
/// through their `save` and `restore` methods. An `optional` field has its default if the checkpoint lacks it.
/// An `extension` has the methods `list_fixed_parameters`, `save` and `restore`, and is saved only if it is in use.
/// Every other field is a parameter whose change takes effect.
macro_rules! persist_fields {
    (
        impl$(<$message:ident>)? for $block:ty as $name:literal, version $version:literal $(, added_inputs $added:literal)?;
        $(fixed |$this:ident| { $($parameter:literal => $value:expr),* $(,)? })?
        fields { $($field:ident),* }
        $(optional { $($optional:ident),* })?
        $(sources { $($source:ident),* })?
        $(extensions { $($extension:ident),* })?
    ) => {
        #[allow(non_camel_case_types, reason = "each field has a type parameter of its name, which is inferred")]
        const _: () = {
            use imminent::checkpoint::*;

            #[derive(serde::Serialize, serde::Deserialize)]
            struct Saved<$($field,)* $($($optional,)*)? $($($source,)*)? $($($extension,)*)?> {
                $($field: $field,)*
                $($(#[serde(default)] $optional: $optional,)*)?
                $($($source: $source,)*)?
                $($(
                    #[serde(default = "Option::default", skip_serializing_if = "Option::is_none")]
                    $extension: Option<$extension>,
                )*)?
            }

            impl$(<$message: imminent::Message>)? Persist for $block {
                fn get_format(&self) -> StateFormat {
                    StateFormat::new($name, $version)$(.with_added_ports($added, 0))?
                }

                #[allow(unused_variables, reason = "a block may have no fixed parameter")]
                fn list_fixed_parameters(&self, parameters: &mut FixedParameters) {
                    $(
                        let $this = self;
                        $(parameters.add($parameter, &$value);)*
                    )?
                    $($(self.$extension.list_fixed_parameters(parameters);)*)?
                }

                fn save(&self, writer: StateWriter<'_>) -> Result<(), StateError> {
                    writer.write(&Saved {
                        $($field: &self.$field,)*
                        $($($optional: &self.$optional,)*)?
                        $($($source: self.$source.save(),)*)?
                        $($($extension: self.$extension.save(),)*)?
                    })
                }

                fn restore(&mut self, reader: &mut StateReader<'_>) -> Result<(), StateError> {
                    let Saved { $($field,)* $($($optional,)*)? $($($source,)*)? $($($extension,)*)? } = reader.read()?;
                    $(self.$field = $field;)*
                    $($(self.$optional = $optional;)*)?
                    $($(self.$source.restore($source);)*)?
                    $($(self.$extension.restore($extension)?;)*)?
                    Ok(())
                }
            }
        };
    };
}

pub(crate) use persist_fields;
