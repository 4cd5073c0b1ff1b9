"""`burnish cc`: clang's command line, with Burnish's passes between its optimiser and its code generator."""
