//! Printing function definitions and calls.

use std::collections::{BTreeSet, HashSet};

use rspirv::spirv::{
    Decoration, ExecutionMode, FunctionParameterAttribute, LinkageType, StorageClass,
};

use super::Printed;
use super::memory::copy_bytes;
use super::printer::{Printer, operand, refuse};
use crate::ir::{Function, Id, Instruction, InstructionExt, Op, Operand};

#[derive(Clone, Copy, PartialEq)]
pub enum FunctionKind {
    Kernel,
    /// A function that is no entry point.
    Helper,
}

/// A ByVal parameter in C.
struct ByValue {
    /// The declaration in the list of parameters.
    declaration: String,
    /// The statements that make the function's own copy.
    copy: String,
}

impl Printer<'_> {
    /// Whether a pointer parameter stands for a copy of what it points to. In C, its name is that
    /// of the copy.
    pub fn is_by_value(&self, parameter: Id) -> bool {
        self.decorations(parameter, Decoration::FuncParamAttr)
            .any(|attribute| attribute == [FunctionParameterAttribute::ByVal.into()])
    }

    /// Prints a function's definition. The functions that it calls must have been printed.
    pub fn function(&mut self, function: &Function, kind: FunctionKind) -> Printed {
        let id = function.id();
        let mut parameters = Vec::new();
        let mut statements = Vec::new();
        for parameter in function.parameters.iter().map(Instruction::expect_id) {
            if self.is_by_value(parameter) {
                let by_value = self.by_value_parameter(parameter, kind)?;
                parameters.push(by_value.declaration);
                statements.push(by_value.copy);
            } else {
                parameters.push(self.typed_name(parameter)?);
            }
        }

        // A kernel declares the work-group variables, and passes pointers to them to its callees.
        let variables = self.work_group_variables_of(function);
        for &variable in &variables {
            match kind {
                FunctionKind::Kernel => statements.extend(self.work_group_variable(variable)?),
                FunctionKind::Helper => parameters.push(self.typed_name(variable)?),
            }
        }
        self.work_group_variables.insert(id, variables);

        statements.extend(self.body(function)?);
        statements.pop_if(|last| last == "return;");
        let mut body = String::new();
        for statement in statements {
            let is_label = statement.ends_with(":;");
            let indent = if is_label { "" } else { "    " };
            body += &format!("{indent}{statement}\n");
        }

        let qualifiers = match kind {
            FunctionKind::Kernel => self.kernel_attributes(id) + "kernel",
            FunctionKind::Helper => "static".to_owned(),
        };
        let name = self.typed_name(id)?;
        let parameters = if parameters.is_empty() {
            "void".to_owned()
        } else {
            parameters.join(", ")
        };
        Ok(format!(
            "\n{qualifiers} {name}({parameters}) {{\n{body}}}\n"
        ))
    }

    /// Prints a ByVal parameter. C's own passing by value would not do, since it may drop the bytes
    /// in a struct's padding, and gives the copy no more than its type's alignment.
    fn by_value_parameter(&mut self, parameter: Id, kind: FunctionKind) -> Printed<ByValue> {
        // The copy is private, and its address would be taken for one in the parameter's space.
        if self.storage_class(parameter) != Some(StorageClass::Function) {
            return refuse("a ByVal parameter that does not point to private memory");
        }

        let ty = self.pointee_type(parameter)?;
        let name = self.name(parameter);
        let argument = format!("{name}_argument");
        let (declaration, source) = match kind {
            FunctionKind::Kernel => (
                format!("{ty} {argument}"),
                format!("(private uchar *)&{argument}"),
            ),
            FunctionKind::Helper => (
                self.value_type(parameter)? + &argument,
                format!("(private uchar *){argument}"),
            ),
        };

        let alignment = self.alignment_attribute(parameter)?;
        let target = format!("(private uchar *)&{name}");
        let copy = copy_bytes(&target, &source, &format!("sizeof({ty})"));
        Ok(ByValue {
            declaration,
            copy: format!("{ty} {name}{alignment}; {copy}"),
        })
    }

    /// Prints the declarations of a work-group variable's storage, and of a pointer to it.
    fn work_group_variable(&mut self, variable: Id) -> Printed<[String; 2]> {
        let name = self.name(variable);
        let pointer = self.typed_name(variable)?;
        let pointer_type = self.value_type(variable)?;
        let data_type = self.pointee_type(variable)?;
        let alignment = self.alignment_attribute(variable)?;
        Ok([
            format!("local {data_type} {name}_data{alignment};"),
            format!("{pointer} = ({pointer_type})&{name}_data;"),
        ])
    }

    /// Prints the sizes of group and sub-group that a kernel requires, each on a line.
    fn kernel_attributes(&self, kernel: Id) -> String {
        let mut attributes = String::new();
        if let Some(mode) = self.execution_mode(kernel, ExecutionMode::LocalSize) {
            let [x, y, z] = [2, 3, 4].map(|position| mode.literal_at(position));
            attributes += &format!("__attribute__((reqd_work_group_size({x}, {y}, {z})))\n");
        }
        if let Some(mode) = self.execution_mode(kernel, ExecutionMode::SubgroupSize) {
            let size = mode.literal_at(2);
            attributes += &format!("__attribute__((intel_reqd_sub_group_size({size})))\n");
        }
        attributes
    }

    /// Returns the work-group variables that a function uses: itself, through constant expressions,
    /// or in its callees.
    fn work_group_variables_of(&self, function: &Function) -> BTreeSet<Id> {
        let mut pending: Vec<Id> = function.instructions().flat_map(Instruction::ids).collect();
        let mut visited = HashSet::new();
        let mut variables = BTreeSet::new();
        while let Some(id) = pending.pop() {
            if !visited.insert(id) {
                continue;
            }
            let Some(definition) = self.types.definition(id) else {
                continue;
            };
            match definition.op() {
                Op::Variable if self.storage_class(id) == Some(StorageClass::Workgroup) => {
                    variables.insert(id);
                }
                Op::Function => {
                    if let Some(of_callee) = self.work_group_variables.get(&id) {
                        variables.extend(of_callee);
                    }
                }
                Op::SpecConstantOp => pending.extend(definition.ids()),
                _ => {}
            }
        }
        variables
    }

    /// Prints an `OpFunctionCall` as an expression.
    pub fn call(&mut self, call: &Instruction) -> Printed {
        let callee = operand(call, 0)?;
        let Some(variables) = self.work_group_variables.get(&callee) else {
            // Callees are printed first, so this one is imported or is part of a cycle.
            return match self.import_name(callee) {
                Some(name) => self.imported_call(call, &name),
                None => refuse("recursion"),
            };
        };
        let variables: Vec<String> = variables.iter().map(|&id| self.name(id)).collect();

        let mut arguments = Vec::new();
        for argument in call.ids().skip(1) {
            arguments.push(self.value(argument)?);
        }
        arguments.extend(variables);
        Ok(format!("{}({})", self.name(callee), arguments.join(", ")))
    }

    /// Returns the linkage name of a function or a variable that the module imports.
    pub fn import_name(&self, id: Id) -> Option<String> {
        match self.decoration(id, Decoration::LinkageAttributes)? {
            [
                Operand::LiteralString(name),
                Operand::LinkageType(LinkageType::Import),
            ] => Some(name.clone()),
            _ => None,
        }
    }
}
