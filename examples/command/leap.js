// Prints whether a year is a leap year. Fault: the rule for every 400 years is missing.
const year = Number(process.argv[2]);
console.log(year % 4 === 0 && year % 100 !== 0 ? "leap" : "common");
