// Stands for each of upstream's packages that has nothing to export here.

// oxlint-disable-next-line require-module-specifiers -- it makes the file a module
export {}
