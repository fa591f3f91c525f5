//! How an engine type and its stored form are paired, so that the first can change while the second stays.

use std::{
    collections::{BTreeMap, BTreeSet, VecDeque},
    hash::Hash,
    time::Duration,
};

use serde::{Serialize, de::DeserializeOwned};

use crate::table::Table;

pub trait Stored: Sized {
    type Form: Serialize + DeserializeOwned;

    fn store(&self) -> Self::Form;
    fn restore(form: Self::Form) -> Self;
}

pub type Form<T> = <T as Stored>::Form;

/// For types that are part of the format themselves: those of observations, and of the public JSON.
macro_rules! as_they_are {
    ($($type:ty),* $(,)?) => {$(
        impl Stored for $type {
            type Form = Self;

            fn store(&self) -> Self {
                self.clone()
            }

            fn restore(form: Self) -> Self {
                form
            }
        }
    )*};
}

/// Declares a stored struct. Each member is stored under its name, or that after `as`, and one that is missing gets its default.
/// After `;` come the engine's fields that are not stored, since they follow from the others.
macro_rules! record {
    ($type:ident as $form:ident { $($field:ident $(as $name:literal)?: $field_type:ty,)* $(; $($derived:ident),*)? }) => {
        #[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
        #[serde(default)]
        pub struct $form {
            $($(#[serde(rename = $name)])? pub $field: Form<$field_type>,)*
        }

        impl Default for $form {
            fn default() -> Self {
                $type::default().store()
            }
        }

        impl Stored for $type {
            type Form = $form;

            fn store(&self) -> $form {
                $form { $($field: self.$field.store(),)* }
            }

            fn restore(form: $form) -> Self {
                Self { $($field: Stored::restore(form.$field),)* $($($derived: Default::default(),)*)? }
            }
        }
    };
}

/// Declares a stored enum. A variant holds nothing, or one value, which the first name is bound to.
macro_rules! choice {
    ($type:ty as $form:ident { $($variant:ident $(($value:ident: $value_type:ty))?,)* }) => {
        #[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
        #[serde(rename_all = "snake_case")]
        pub enum $form {
            $($variant $((Form<$value_type>))?,)*
        }

        impl Stored for $type {
            type Form = $form;

            fn store(&self) -> $form {
                match self {
                    $(Self::$variant $(($value))? => $form::$variant $(($value.store()))?,)*
                }
            }

            fn restore(form: $form) -> Self {
                match form {
                    $($form::$variant $(($value))? => Self::$variant $((Stored::restore($value)))?,)*
                }
            }
        }
    };
}
pub(super) use {as_they_are, choice, record};

as_they_are!(bool, u32, u64, String, Duration);

impl<T: Stored> Stored for Option<T> {
    type Form = Option<T::Form>;

    fn store(&self) -> Self::Form {
        self.as_ref().map(T::store)
    }

    fn restore(form: Self::Form) -> Self {
        form.map(T::restore)
    }
}

macro_rules! tuples {
    ($(($($index:tt $type:ident),*))*) => {$(
        impl<$($type: Stored),*> Stored for ($($type,)*) {
            type Form = ($($type::Form,)*);

            fn store(&self) -> Self::Form {
                ($(self.$index.store(),)*)
            }

            fn restore(form: Self::Form) -> Self {
                ($($type::restore(form.$index),)*)
            }
        }
    )*};
}
tuples!((0 A, 1 B) (0 A, 1 B, 2 C));

macro_rules! lists {
    ($($list:ident $(+ $bound:ident)?),*) => {$(
        impl<T: Stored $(+ $bound)?> Stored for $list<T> {
            type Form = Vec<T::Form>;

            fn store(&self) -> Self::Form {
                self.iter().map(T::store).collect()
            }

            fn restore(form: Self::Form) -> Self {
                form.into_iter().map(T::restore).collect()
            }
        }
    )*};
}
lists!(Vec, VecDeque, BTreeSet + Ord);

impl<T: Stored> Stored for Box<T> {
    type Form = T::Form;

    fn store(&self) -> Self::Form {
        T::store(self)
    }

    fn restore(form: Self::Form) -> Self {
        Self::new(T::restore(form))
    }
}

impl<K: Stored + Clone + Ord + Hash, V: Stored> Stored for Table<K, V> {
    type Form = Form<BTreeMap<K, V>>;

    fn store(&self) -> Self::Form {
        self.iter().map(|(key, value)| (key.store(), value.store())).collect()
    }

    fn restore(form: Self::Form) -> Self {
        form.into_iter().map(Stored::restore).collect()
    }
}

/// A list of pairs, since JSON's objects hold only text as keys.
impl<K: Stored + Ord, V: Stored> Stored for BTreeMap<K, V> {
    type Form = Vec<(K::Form, V::Form)>;

    fn store(&self) -> Self::Form {
        self.iter().map(|(key, value)| (key.store(), value.store())).collect()
    }

    fn restore(form: Self::Form) -> Self {
        form.into_iter().map(Stored::restore).collect()
    }
}
