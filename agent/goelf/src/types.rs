//! Struct layouts and interface signatures, from the type descriptors that the runtime keeps for reflection.

mod descriptor;
mod index;
mod links;

pub(crate) use index::TypeIndex;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct StructLayout {
    pub size: u64,
    /// In the order of their declaration. Each lies within `size`.
    pub fields: Vec<Field>,
}

impl StructLayout {
    pub fn field(&self, name: &str) -> Option<&Field> {
        self.fields.iter().find(|field| field.name == name)
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Field {
    pub name: String,
    pub offset: u64,
    pub size: u64,
    /// As Go prints it: `string`, `[]*container.Status`, `time.Time`.
    pub type_name: String,
}

/// Types are named as Go prints them. A variadic parameter appears as the slice that it is passed as.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Method {
    pub name: String,
    pub parameters: Vec<String>,
    pub results: Vec<String>,
}
