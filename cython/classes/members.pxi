# What a type's reflection puts into its Python class: fields, methods, properties and constructors.
