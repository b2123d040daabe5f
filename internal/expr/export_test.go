package expr

var AfterReplace = Growth.afterReplace
