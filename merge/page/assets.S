/* The page's style and scripts, each as one string. The scripts share a scope, and main.js runs
 * last. */
    .section .rodata
    .globl page_style, page_script
    .hidden page_style, page_script
page_style:
    .incbin "merge/page/browser/page.css"
    .byte 0
page_script:
    .irp name, model, elements, names, columns, table, chart, plots, sweep, source, calls, functions, main
    .incbin "merge/page/browser/\name\().js"
    .endr
    .byte 0

    .section .note.GNU-stack, "", @progbits
