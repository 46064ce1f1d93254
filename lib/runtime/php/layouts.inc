/* Made by derive.sh from PHP's headers. */
{ .minor = 1, .api = 20210902, .functions = 432, .innermost = 488, .file = 144,
 .generator_frame = 56, .generator_delegate = 152, .generator_placeholder = 184,},
{ .minor = 2, .api = 20220829, .functions = 432, .innermost = 488, .file = 152,
 .generator_frame = 56, .generator_delegate = 152, .generator_placeholder = 184,},
{ .minor = 4, .api = 20240924, .functions = 432, .innermost = 488, .file = 168,
 .generator_frame = 56, .generator_delegate = 152, .generator_placeholder = 184,},
{ .minor = 5, .api = 20250925, .functions = 456, .innermost = 512, .file = 168,
 .generator_frame = 56, .generator_delegate = 152, .generator_placeholder = 184,},
