module specimen

go 1.21
